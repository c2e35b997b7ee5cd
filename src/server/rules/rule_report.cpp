#include "server/rules/rule_report.h"

#include "base/text.h"
#include "dataflow/diagnosis.h"
#include "dataflow/listing.h"
#include "dataflow/program_status.h"
#include "server/cluster/rules/cluster_rules.h"
#include "server/rules/elasticity_report.h"

namespace weir::server {
namespace {

using dataflow::Flow;

std::vector<const dataflow::Object*> rules_of(const RuleHost& host) {
  std::vector<const dataflow::Object*> rules;
  for (const auto& [key, object] : host.program().objects()) {
    if (object.kind == sql::ObjectKind::Rule) rules.push_back(&object);
  }
  return rules;
}

std::string describe(const RuleHost& host, const dataflow::Object& object, Timestamp now, bool detailed) {
  JsonObject json = dataflow::describe_object(object, now, detailed, view_of_cluster(host));
  if (object.kind == sql::ObjectKind::Rule && !object.flow->elsewhere)
    describe_elasticity(json, host.elasticity(), object.name);
  const std::vector<plan::Sink>& sinks = object.flow->plan().sinks;
  if (std::all_of(sinks.begin(), sinks.end(),
                  [](const plan::Sink& sink) { return sink.kind == plan::Sink::Kind::Topic; }))
    return json.take();
  const connectors::SinkStatus status = host.outbox().status(object.name);
  JsonObject sink;
  sink.add("queued", status.queued)
      .add("delivered", status.delivered)
      .add("refused", status.refused)
      .add("dropped", status.dropped);
  sink.add("failed_attempts", status.failed_attempts).add("last_error", status.last_error);
  return json.add_json("sink", sink.take()).take();
}

template <typename Count>
std::uint64_t sum_over_operators(const Flow& flow, Count count) {
  std::uint64_t sum = count(flow.output());
  for (const plan::Plan::Node& node : flow.plan().nodes) sum += count(*node.op);
  return sum;
}

}  // namespace

dataflow::Elsewhere view_of_cluster(const RuleHost& host) {
  if (!host.cluster()) return {};
  const std::shared_ptr<const cluster::Overview> overview = host.cluster()->overview();
  return {std::bind_front(&cluster::Overview::add_rule_status, overview),
          std::bind_front(&cluster::Overview::explain, overview)};
}

std::vector<std::string> list_rules(const RuleHost& host, Timestamp now) {
  std::vector<std::string> rules;
  for (const dataflow::Object* rule : rules_of(host)) rules.push_back(describe(host, *rule, now, false));
  return rules;
}

Result<std::string> describe_rule(const RuleHost& host, std::string_view name, Timestamp now) {
  const auto& objects = host.program().objects();
  for (const sql::ObjectKind kind : {sql::ObjectKind::Rule, sql::ObjectKind::Table}) {
    if (const auto found = objects.find(dataflow::object_key(kind, name)); found != objects.end())
      return describe(host, found->second, now, true);
  }
  std::vector<std::string> names;
  for (const dataflow::Object* rule : rules_of(host)) names.push_back(rule->name);
  return Failure(Error{fmt::format("there is no rule '{}'", name), {}, suggest(name, names)});
}

void write_rule_metrics(MetricsWriter& out, const RuleHost& host) {
  using operators::Operator;
  std::vector<const dataflow::Object*> rules = rules_of(host);
  out.gauge("weir_rules", "Rules that exist.", static_cast<double>(rules.size()));
  std::erase_if(rules, [](const dataflow::Object* rule) { return rule->flow->elsewhere; });
  const auto family = [&](std::string_view name, std::string_view type, std::string_view help,
                          const std::function<std::uint64_t(const Flow&)>& value) {
    out.family(name, type, help);
    for (const dataflow::Object* rule : rules)
      out.sample(static_cast<double>(value(*rule->flow)), {{"rule", rule->name}});
  };
  out.counter("weir_rule_checkpoints_total", "Checkpoints of the rules' state.",
              static_cast<double>(host.checkpoints()));
  family("weir_rule_rows_in_total", "counter", "Records that a rule's sources have read.",
         dataflow::rows_read);
  family("weir_rule_rows_out_total", "counter", "Rows that a rule has sent.",
         [](const Flow& flow) { return flow.output().counters().rows_out; });
  family("weir_rule_unusable_values_total", "counter", "Values that could not be used and gave NULL.",
         dataflow::unusable_values);
  family("weir_rule_loops_stopped_total", "counter", "Messages stopped in a loop of rules.",
         [](const Flow& flow) { return flow.loops_stopped; });
  family("weir_rule_evicted_keys_total", "counter", "Idle keys forgotten at the limit.",
         [](const Flow& flow) {
           return sum_over_operators(flow, [](const Operator& op) { return op.counters().evicted; });
         });
  family("weir_rule_dropped_rows_total", "counter", "Rows and partial matches lost to a limit.",
         [](const Flow& flow) {
           return sum_over_operators(flow, [](const Operator& op) { return op.counters().dropped; });
         });
  family("weir_rule_held", "gauge", "Keys and rows in a rule's state.",
         [](const Flow& flow) { return sum_over_operators(flow, std::mem_fn(&Operator::held)); });
  out.family("weir_rule_rejected_rows_total", "counter", "Rows that a rule rejected.");
  for (const dataflow::Object* rule : rules) {
    for (const dataflow::Verdict reason : dataflow::kReasons) {
      out.sample(static_cast<double>(rule->flow->rejected(reason).count),
                 {{"rule", rule->name}, {"reason", name_of(reason)}});
    }
  }
  std::vector<const Flow*> flows(rules.size());
  std::ranges::transform(rules, flows.begin(), [](const dataflow::Object* rule) { return rule->flow.get(); });
  dataflow::write_program_metrics(out, flows);
  write_elasticity_metrics(out, host.elasticity());
  host.outbox().write_metrics(out);
}

}  // namespace weir::server
