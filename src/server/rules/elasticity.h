#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>

#include "elastic/controller.h"
#include "server/rules/machine_power.h"

namespace weir::dataflow {
class Program;
struct Change;
}  // namespace weir::dataflow
namespace weir::operators {
class Replicated;
}

namespace weir::server {

// One keyed operator of a rule that has a latency, with its controller and what that last saw and did.
struct ScaledOperator {
  struct Change {
    Timestamp time = 0;
    int from = 0;
    int to = 0;
    std::size_t moved_groups = 0;
    double frequency = 0;  // That it asked for.
    std::string reason;
  };

  operators::Replicated* op = nullptr;
  double target = 0;  // Its part of the rule's.
  elastic::Controller controller;

  double rate = 0;
  double backlog = 0;
  std::optional<double> latency;  // None in a step with no rows.
  elastic::Decision decision;
  std::deque<Change> changes;  // The latest, oldest first.
  std::uint64_t reconfigurations = 0;
  std::uint64_t violations = 0;
};

// Steps every rule's controllers once a second, within one budget of cores. It belongs to the rules' thread.
class Elasticity {
 public:
  using Rules = std::map<std::string, std::vector<ScaledOperator>, std::less<>>;

  Elasticity(int cores, std::string data_folder) : cores_(cores), data_folder_(std::move(data_folder)) {}

  // New settings start every controller afresh.
  void configure(const ElasticConfig& config, const dataflow::Program& program);
  // After every change to the program, since operators may have gone.
  void follow(const dataflow::Program& program, std::span<const dataflow::Change> changes);
  // Steps if it is time to, and returns when to call again: kNever while no rule has a latency.
  Timestamp turn(Timestamp now, Instant monotonic);

  const Rules& rules() const { return rules_; }
  const MachinePower& power() const { return *power_; }
  std::string_view strategy() const { return power_->frequency() ? "lat-power" : "lat-node"; }

 private:
  // Adds the objects of these keys that have replicas, with their controllers from `known` if they are there.
  void watch(const dataflow::Program& program, const std::set<std::string>& keys, Rules known);
  void step(double seconds, Timestamp now);
  elastic::Settings settings_for(double target) const;

  int cores_;
  std::string data_folder_;
  ElasticConfig config_;
  std::optional<MachinePower> power_;  // Once configured.
  Rules rules_;
  std::optional<Instant> last_step_;
};

}  // namespace weir::server
