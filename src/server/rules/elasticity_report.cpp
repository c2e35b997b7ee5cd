#include "server/rules/elasticity_report.h"

#include <cmath>

#include "operators/replicas/replicated.h"

namespace weir::server {
namespace {

// Null if it is absent or infinite.
Value rounded(std::optional<double> value, double times = 1) {
  return value ? Value::real(std::round(*value * times * 1000) / 1000) : Value();
}

std::string describe(const ScaledOperator& scaled, bool shows_frequency) {
  std::vector<std::string> changes;
  for (const ScaledOperator::Change& change : scaled.changes) {
    JsonObject json;
    json.add("time", Value::time(change.time / kSecond * kSecond))
        .add("from", change.from)
        .add("to", change.to);
    if (shows_frequency) json.add("frequency_ghz", rounded(change.frequency));
    changes.push_back(json.add("moved_groups", change.moved_groups).add("reason", change.reason).take());
  }
  const elastic::Decision& decision = scaled.decision;
  JsonObject json;
  json.add("replicas", scaled.op->replicas())
      .add("rate", rounded(std::round(scaled.rate)))
      .add("forecast", rounded(std::round(decision.forecast)))
      .add("planned_for", rounded(std::round(decision.planned)))
      .add("forecaster", decision.forecaster)
      .add("target_ms", rounded(scaled.target, 1000))
      .add("predicted_latency_ms", rounded(decision.predicted_latency, 1000))
      .add("measured_latency_ms", rounded(scaled.latency, 1000))
      .add("service_time_ms", Value::real(1000 * decision.service_time))
      .add("backlog", rounded(scaled.backlog))
      .add("violations", scaled.violations)
      .add("reconfigurations", scaled.reconfigurations);
  if (decision.cause != elastic::Cause::kNone)
    json.add("cause", name_of(decision.cause)).add("explanation", decision.explanation);
  return json.add_array("changes", changes).take();
}

void write_power_metrics(MetricsWriter& out, const MachinePower& power) {
  if (power.frequency())
    out.gauge("weir_cpu_frequency_hertz", "The cap that Weir has set.", *power.frequency() * 1e9);
  if (power.watts()) {
    out.gauge("weir_power_watts", "The processor packages' power, from RAPL.", *power.watts());
  } else {
    out.gauge("weir_modelled_power_cores", "The replicas' power by a model, in cores at full speed.",
              power.modelled());
  }
}

}  // namespace

void describe_elasticity(JsonObject& json, const Elasticity& elasticity, std::string_view rule) {
  const auto found = elasticity.rules().find(rule);
  if (found == elasticity.rules().end()) return;
  const MachinePower& power = elasticity.power();
  std::vector<std::string> operators;
  for (const ScaledOperator& scaled : found->second)
    operators.push_back(describe(scaled, power.frequency().has_value()));
  json.add_json("elastic", JsonObject()
                               .add("strategy", elasticity.strategy())
                               .add("frequency_ghz", rounded(power.frequency()))
                               .add("power", rounded(power.watts().value_or(power.modelled())))
                               .add("power_source", power.watts() ? "rapl" : "modelled")
                               .add_array("operators", operators)
                               .take());
}

void write_elasticity_metrics(MetricsWriter& out, const Elasticity& elasticity) {
  if (elasticity.rules().empty()) return;
  const auto family = [&](std::string_view name, std::string_view help, auto value_of) {
    out.family(name, name.ends_with("_total") ? "counter" : "gauge", help);
    for (const auto& [rule, operators] : elasticity.rules()) {
      for (std::size_t i = 0; i < operators.size(); ++i) {
        const std::optional<double> value = value_of(operators[i]);
        if (value && std::isfinite(*value))
          out.sample(*value, {{"rule", rule}, {"operator", std::to_string(i)}});
      }
    }
  };
  using Scaled = const ScaledOperator&;
  family("weir_rule_replicas", "Replicas of a rule's keyed operator.",
         [](Scaled s) { return s.op->replicas(); });
  family("weir_rule_rate", "Rows a second, in the last step.", [](Scaled s) { return s.rate; });
  family("weir_rule_forecast_rate", "Rows a second, expected in the next step.",
         [](Scaled s) { return s.decision.forecast; });
  family("weir_rule_target_latency_seconds", "An operator's part of its rule's latency.",
         [](Scaled s) { return s.target; });
  family("weir_rule_predicted_latency_seconds", "The mean expected in the next step; absent under overload.",
         [](Scaled s) { return s.decision.predicted_latency; });
  family("weir_rule_measured_latency_seconds", "The mean in the last step; absent if it had no rows.",
         [](Scaled s) { return s.latency; });
  family("weir_rule_latency_violations_total", "Steps whose mean latency was above the target.",
         [](Scaled s) { return s.violations; });
  family("weir_rule_reconfigurations_total", "Changes of replicas, frequency or balance.",
         [](Scaled s) { return s.reconfigurations; });

  out.family("weir_rule_target_unmet", "gauge",
             "1 while an operator's target cannot be met, with the cause.");
  for (const auto& [rule, operators] : elasticity.rules()) {
    for (std::size_t i = 0; i < operators.size(); ++i) {
      if (const elastic::Cause cause = operators[i].decision.cause; cause != elastic::Cause::kNone)
        out.sample(1, {{"rule", rule}, {"operator", std::to_string(i)}, {"cause", name_of(cause)}});
    }
  }
  write_power_metrics(out, elasticity.power());
}

}  // namespace weir::server
