#pragma once

#include "cluster/flowgraph.h"
#include "cluster/status.h"
#include "dataflow/program.h"
#include "dataflow/raised_alarms.h"

namespace weir::cluster {

// The flowgraph with what its nodes say of their work, for people.
class Overview {
 public:
  Overview() = default;
  Overview(std::shared_ptr<const Flowgraph> graph, std::vector<WorkStatus> work);

  // The members that a rule on one machine has, summed over its instances, and with `detailed` those too.
  void add_rule_status(JsonObject& json, const dataflow::Object& rule, bool detailed) const;
  // A line for each instance: where it runs, and why.
  std::vector<std::string> explain(const dataflow::Object& rule) const;
  // `operators` and `flows`.
  void add_flowgraph(JsonObject& json) const;
  dataflow::RaisedAlarms alarms_of(const dataflow::Object& rule) const;

 private:
  std::vector<const WorkStatus*> work_of(const dataflow::Object& rule) const;
  const Deployment* deployment_of(const dataflow::Object& rule) const;
  std::vector<const InstanceSpec*> instances_of(const Deployment& deployment) const;
  std::vector<const WorkStatus*> deliveries_of(const Deployment& deployment) const;
  const WorkStatus& status_of(const InstanceSpec& instance) const;
  std::string describe(const InstanceSpec& instance) const;
  std::vector<StepCounts> count_steps(const Deployment& deployment, const plan::Plan& plan) const;
  void add_details(JsonObject& json, const dataflow::Object& rule, const Deployment& deployment,
                   std::span<const StepCounts> steps) const;

  std::shared_ptr<const Flowgraph> graph_ = std::make_shared<Flowgraph>();
  std::map<std::string, WorkStatus> work_;
};

}  // namespace weir::cluster
