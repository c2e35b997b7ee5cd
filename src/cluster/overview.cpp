#include "cluster/overview.h"

#include "cluster/stages.h"
#include "data/encoding.h"
#include "data/json.h"
#include "data/time_text.h"

namespace weir::cluster {
namespace {

std::vector<std::string> quoted(const std::vector<std::string>& texts) {
  std::vector<std::string> all(texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) append_json_string(all[i], texts[i]);
  return all;
}

Value amount_or_null(double amount) { return amount < 0 ? Value() : Value::real(std::round(amount)); }

std::string reason_of(const InstanceSpec& instance, const WorkStatus& status) {
  const bool stands_in =
      !instance.layout.hosts.empty() && instance.layout.hosts[instance.index].node != instance.host;
  if (instance.host.empty()) return "its site is out of reach";
  if (stands_in) return fmt::format("standing in for {}", instance.layout.hosts[instance.index].node);
  if (instance.layout.generation > 0 || status.placement.empty()) return instance.layout.reason;
  return status.placement;
}

std::uint64_t sum_of(const std::vector<const WorkStatus*>& work,
                     const std::function<std::uint64_t(const WorkStatus&)>& count) {
  std::uint64_t sum = 0;
  for (const WorkStatus* each : work) sum += count(*each);
  return sum;
}

std::uint64_t rejected_by(const std::vector<const WorkStatus*>& work, std::size_t reason) {
  return sum_of(work, [reason](const WorkStatus& each) {
    return reason < each.rejected.size() ? each.rejected[reason] : 0;
  });
}

// A field that one node has seen is not missing for good.
std::map<std::string, MissingStatus> missing_in(const std::vector<const WorkStatus*>& work) {
  std::map<std::string, MissingStatus> fields;
  for (const WorkStatus* each : work) {
    for (const MissingStatus& field : each->missing) {
      const auto [known, is_new] = fields.emplace(field.field, field);
      if (!is_new) known->second.rows += field.rows;
    }
  }
  const std::uint64_t messages = sum_of(work, &WorkStatus::messages);
  for (auto& [name, field] : fields) field.never_seen &= field.rows >= messages;
  return fields;
}

}  // namespace

Overview::Overview(std::shared_ptr<const Flowgraph> graph, std::vector<WorkStatus> work)
    : graph_(std::move(graph)) {
  for (WorkStatus& status : work) {
    const auto instance = graph_->instances.find(status.name);
    if (instance != graph_->instances.end() && instance->second.host != status.node) continue;
    const std::string name = status.name;
    work_[name] = std::move(status);
  }
}

const Deployment* Overview::deployment_of(const dataflow::Object& rule) const {
  const auto found = graph_->present.find(dataflow::object_key(rule.kind, rule.name));
  return found == graph_->present.end() ? nullptr : found->second.get();
}

std::vector<const InstanceSpec*> Overview::instances_of(const Deployment& deployment) const {
  std::vector<std::string> stages;
  for (const StageRef& stage : deployment.stages) stages.push_back(stage.id);
  stages.push_back("echo-" + deployment.id);
  std::vector<const InstanceSpec*> instances;
  for (const std::string& stage : stages) {
    for (auto each = graph_->instances.lower_bound(stage + '.');
         each != graph_->instances.end() && each->second.stage == stage; ++each) {
      if (!each->second.successor) instances.push_back(&each->second);
    }
  }
  return instances;
}

std::vector<const WorkStatus*> Overview::deliveries_of(const Deployment& deployment) const {
  std::vector<const WorkStatus*> deliveries;
  const std::string prefix = delivery_name(deployment.id, "");
  for (auto each = work_.lower_bound(prefix); each != work_.end() && each->first.starts_with(prefix); ++each)
    deliveries.push_back(&each->second);
  return deliveries;
}

const WorkStatus& Overview::status_of(const InstanceSpec& instance) const {
  static const WorkStatus unknown{.trouble = "its node has not answered"};
  const auto found = work_.find(instance.log.name);
  return found == work_.end() ? unknown : found->second;
}

std::vector<const WorkStatus*> Overview::work_of(const dataflow::Object& rule) const {
  std::vector<const WorkStatus*> work;
  if (const Deployment* deployment = deployment_of(rule)) {
    for (const InstanceSpec* instance : instances_of(*deployment)) work.push_back(&status_of(*instance));
  }
  return work;
}

dataflow::RaisedAlarms Overview::alarms_of(const dataflow::Object& rule) const {
  dataflow::RaisedAlarms alarms;
  for (const WorkStatus* each : work_of(rule)) {
    alarms.count += each->raised;
    alarms.listed.insert(alarms.listed.end(), each->alarms.begin(), each->alarms.end());
  }
  alarms.listed.resize(std::min(alarms.listed.size(), dataflow::RaisedAlarms::kMostListed));
  return alarms;
}

// Every node that wants the output runs the last steps on the same rows, so those are not summed.
std::vector<StepCounts> Overview::count_steps(const Deployment& deployment, const plan::Plan& plan) const {
  std::vector<StepCounts> steps;
  for (const StageRef& stage : deployment.stages) {
    const std::size_t first = steps.size();
    steps.resize(first + stage.steps);
    for (const InstanceSpec* instance : instances_of(deployment)) {
      const std::vector<StepCounts>& own = status_of(*instance).steps;
      for (std::size_t i = 0;
           instance->stage == stage.id && i < std::min<std::size_t>(own.size(), stage.steps); ++i)
        steps[first + i] += own[i];
    }
  }
  const std::uint64_t rows = steps.empty() ? 0 : steps.back().rows_out;
  const WorkStatus* furthest = nullptr;
  for (const WorkStatus* delivery : deliveries_of(deployment)) {
    if (!furthest || furthest->rows_out < delivery->rows_out) furthest = delivery;
  }
  if (furthest) steps.insert(steps.end(), furthest->steps.begin(), furthest->steps.end());
  const std::vector<std::size_t> order = nodes_in_order(plan);
  steps.resize(order.size(), {rows, rows});
  std::vector<StepCounts> by_node(plan.nodes.size());
  for (std::size_t i = 0; i < order.size(); ++i) by_node[order[i]] = steps[i];
  return by_node;
}

void Overview::add_rule_status(JsonObject& json, const dataflow::Object& rule, bool detailed) const {
  const Deployment none;
  const Deployment* found = deployment_of(rule);
  const Deployment& deployment = found ? *found : none;
  const std::vector<const WorkStatus*> work = work_of(rule);
  const std::vector<StepCounts> steps = count_steps(deployment, rule.flow->plan());
  JsonObject rejected;
  for (std::size_t i = 0; i < dataflow::kReasons.size(); ++i)
    rejected.add(name_of(dataflow::kReasons[i]), rejected_by(work, i));
  json.add("state", rule.flow->paused                           ? "paused"
                    : sum_of(work, &WorkStatus::restarting) > 0 ? "restarting"
                                                                : "running")
      .add("rows_in", sum_of(work, &WorkStatus::messages))
      .add("rows_out", steps.back().rows_out)
      .add_json("rejected", rejected.take());
  if (const std::optional<std::string> node = sole_node_of(rule.flow->plan())) json.add("node", *node);
  if (detailed) add_details(json, rule, deployment, steps);
}

void Overview::add_details(JsonObject& json, const dataflow::Object& rule, const Deployment& deployment,
                           std::span<const StepCounts> steps) const {
  const plan::Plan& plan = rule.flow->plan();
  const std::vector<const WorkStatus*> work = work_of(rule);
  std::vector<std::string> reasons, operators, fields, samples, instances;
  if (rule.flow->paused) reasons.emplace_back("it is paused");
  if (const std::optional<std::string> node = sole_node_of(plan))
    reasons.push_back(fmt::format("it runs on node {} alone, which has its figures", *node));
  for (const auto& [name, field] : missing_in(work)) {
    if (field.never_seen) reasons.push_back(field.hint);
    fields.push_back(JsonObject()
                         .add("field", name)
                         .add("rows", field.rows)
                         .add("never_seen", field.never_seen)
                         .add("nearest", text_or_null(field.nearest))
                         .take());
  }
  for (std::size_t i = 0; i < dataflow::kReasons.size(); ++i) {
    if (const std::uint64_t rows = rejected_by(work, i); rows > 0)
      reasons.push_back(fmt::format("{} rows were rejected as {}", rows, name_of(dataflow::kReasons[i])));
  }
  for (std::size_t i = 0; i < plan.nodes.size(); ++i) {
    const StepCounts& step = steps[i];
    std::vector<std::string> inputs;
    for (const std::size_t input : plan.nodes[i].inputs) inputs.push_back(std::to_string(input));
    operators.push_back(JsonObject()
                            .add("operator", plan.describe(i))
                            .add_array("inputs", inputs)
                            .add("rows_in", step.rows_in)
                            .add("rows_out", step.rows_out)
                            .add("held", step.held)
                            .add("evicted", step.evicted)
                            .add("dropped", step.dropped)
                            .take());
    if (const std::optional<std::size_t> source = plan.nodes[i].source;
        source && step.rows_in == 0 && !work.empty())
      reasons.push_back("no message has come on " + plan.sources[*source].target);
    if (step.rows_in > 0 && step.rows_out == 0)
      reasons.push_back(
          fmt::format("{} rows have gone into `{}` and none has come out", step.rows_in, plan.describe(i)));
  }
  Timestamp watermark = kNever;
  std::string held_back_by;
  for (const InstanceSpec* instance : instances_of(deployment)) {
    const WorkStatus& status = status_of(*instance);
    instances.push_back(describe(*instance));
    if (!status.trouble.empty()) reasons.push_back(fmt::format("{}: {}", instance->log.name, status.trouble));
    if (!status.held_back_by.empty())
      reasons.push_back("it waits for " + (held_back_by = status.held_back_by));
    reasons.insert(reasons.end(), status.warnings.begin(), status.warnings.end());
    samples.insert(samples.end(), status.rejected_samples.begin(), status.rejected_samples.end());
    if (instance->kind == StageKind::Keyed) watermark = std::min(watermark, status.progress.watermark);
  }
  if (held_back_by.empty() && goes_by_time(plan)) held_back_by = plan.sources.front().identity;
  json.add_array("why_quiet", quoted(reasons)).add_array("operators", operators);
  json.add("watermark",
           goes_by_time(plan) && std::abs(watermark) < kMaxDuration ? Value::time(watermark) : Value());
  json.add("held_back_by", text_or_null(held_back_by))
      .add_array("missing_fields", fields)
      .add_array("rejected_samples", samples);
  json.add("unusable_values", sum_of(work, &WorkStatus::unusable))
      .add("loops_stopped", sum_of(work, &WorkStatus::loops_stopped));
  std::vector<std::string> targets;
  for (const plan::Sink& sink : plan.sinks) targets.push_back(sink.target);
  json.add_array("into", quoted(targets)).add_array("instances", instances);
}

std::string Overview::describe(const InstanceSpec& instance) const {
  const WorkStatus& status = status_of(instance);
  std::uint64_t backlog = 0;
  for (const InputStatus& input : status.inputs) backlog += input.backlog;
  std::string object = "/weir/" + instance.log.name + fmt::format("/data/0/{}", status.last_object);
  std::ranges::replace(object, '.', '/');
  return JsonObject()
      .add("id", instance.log.name)
      .add("rule", instance.rules.empty() ? instance.deployment->name : instance.rules.front())
      .add_array("rules", quoted(instance.rules))
      .add("operator", instance.stage.substr(0, instance.stage.rfind('-')))
      .add("node", text_or_null(instance.host))
      .add("state", !status.trouble.empty() ? status.trouble
                    : status.pace.empty()   ? "starting"
                                            : status.pace)
      .add("why", reason_of(instance, status))
      .add("predicted_usage", amount_or_null(status.predicted_usage))
      .add("measured_usage", amount_or_null(status.measured_usage))
      .add("rows_out", status.rows_out)
      .add("backlog", backlog)
      .add("stored_bytes", status.stored_bytes)
      .add("last_object", status.last_object == 0 ? Value() : Value::text(object))
      .take();
}

std::vector<std::string> Overview::explain(const dataflow::Object& rule) const {
  if (const std::optional<std::string> node = sole_node_of(rule.flow->plan()))
    return {fmt::format("runs on {} alone, since all that it reads is pinned there", *node)};
  std::vector<std::string> lines;
  const Deployment* deployment = deployment_of(rule);
  for (const InstanceSpec* instance :
       deployment ? instances_of(*deployment) : std::vector<const InstanceSpec*>{}) {
    const WorkStatus& status = status_of(*instance);
    std::string line =
        fmt::format("{} runs on {}: {}", instance->log.name,
                    instance->host.empty() ? "no node" : instance->host, reason_of(*instance, status));
    for (const std::string& other : instance->rules)
      line += other == rule.name ? "" : "; shared with " + other;
    if (status.predicted_usage >= 0)
      line += fmt::format("; {:.0f} bytes in flight predicted", status.predicted_usage);
    if (status.measured_usage >= 0) line += fmt::format(", {:.0f} measured", status.measured_usage);
    lines.push_back(std::move(line));
  }
  return lines;
}

void Overview::add_flowgraph(JsonObject& json) const {
  std::vector<std::string> operators, flows;
  const auto add_flows = [&](const WorkStatus& status, const std::string& rule) {
    for (const InputStatus& input : status.inputs) {
      flows.push_back(JsonObject()
                          .add("from", input.node)
                          .add("to", status.node)
                          .add("rule", rule)
                          .add("objects", input.log)
                          .add("reader", status.name)
                          .add("bytes_per_second", amount_or_null(input.bytes_per_second))
                          .add("backlog", input.backlog)
                          .take());
    }
  };
  for (const auto& [name, instance] : graph_->instances) {
    if (instance.rules.empty() || instance.successor) continue;
    operators.push_back(describe(instance));
    add_flows(status_of(instance), instance.rules.front());
  }
  for (const auto& [key, deployment] : graph_->present) {
    for (const WorkStatus* delivery : deliveries_of(*deployment)) add_flows(*delivery, deployment->name);
  }
  json.add_array("operators", operators).add_array("flows", flows);
}

}  // namespace weir::cluster
