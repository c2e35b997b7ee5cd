#include <cmath>

#include "base/file.h"
#include "base/svg_chart.h"
#include "base/time.h"
#include "cli/command.h"
#include "cli/row_printer.h"
#include "cli/simulate/load_files.h"
#include "data/json_object.h"
#include "elastic/simulation/simulation.h"

namespace weir::cli {
namespace {

using elastic::Outcome;
using elastic::Scenario;

struct ElasticOptions {
  std::string trace, column, keys, svg;
  bool json = false;
  Scenario scenario;
  std::string service_time = format_duration(std::llround(scenario.service_time * kSecond));
  std::string move_time = format_duration(std::llround(scenario.move_time * kSecond));
  std::int64_t max_replicas = scenario.controller.max_replicas;
  std::int64_t peak_replicas = scenario.peak_replicas;
  std::int64_t horizon = scenario.controller.horizon;
  std::int64_t seed = 1;
};

template <typename Number>
Result<Number> within(std::string_view flag, Number value, double least, double most) {
  if (value >= least && value <= most) return value;
  return fail("{} must be from {} to {}", flag, least, most);
}

Result<double> seconds_of(std::string_view flag, const std::string& text, Micros least, Micros most) {
  const std::optional<Micros> duration = parse_duration(text);
  if (duration && *duration >= least && *duration <= most) return static_cast<double>(*duration) / kSecond;
  return fail("{} must be a duration from {} to {}", flag, format_duration(least), format_duration(most));
}

Result<Scenario> scenario_of(const ElasticOptions& options) {
  Scenario scenario = options.scenario;
  scenario.service_time = WEIR_TRY(seconds_of("--service-time", options.service_time, 1, 100 * kMillisecond));
  scenario.move_time = WEIR_TRY(seconds_of("--move-time", options.move_time, 0, 10 * kSecond));
  scenario.peak_replicas =
      static_cast<int>(WEIR_TRY(within("--peak-replicas", options.peak_replicas, 1, 64)));
  scenario.controller.max_replicas =
      static_cast<int>(WEIR_TRY(within("--max-replicas", options.max_replicas, 1, 64)));
  scenario.controller.horizon = static_cast<int>(WEIR_TRY(within("--horizon", options.horizon, 1, 300)));
  scenario.seed = options.seed;
  WEIR_TRY(within("--switching-cost", scenario.controller.switching_cost, 0, 1e6));
  WEIR_TRY(within("--target", scenario.target_in_service_times, 1.01, 1e6));
  WEIR_TRY(within("--service-deviation", scenario.service_deviation, 0, 2));
  WEIR_TRY(within("--peak-rate", scenario.peak_rate, 0, 1e8));
  scenario.trace = WEIR_TRY(read_trace(options.trace, options.column));
  if (!options.keys.empty()) scenario.keys = WEIR_TRY(read_key_frequencies(options.keys));
  return scenario;
}

Result<> print(const std::vector<Outcome>& outcomes, bool json) {
  const auto rounded = [](double value) { return Value::real(std::round(value * 1000) / 1000); };
  RowPrinter printer(json ? format::RowStyle::JsonLines : format::RowStyle::Table);
  for (const Outcome& outcome : outcomes) {
    JsonObject row;
    row.add("strategy", Value::text(outcome.strategy))
        .add("violations", Value::integer(outcome.violations))
        .add("reconfigurations", Value::integer(outcome.reconfigurations))
        .add("mean_replicas", rounded(outcome.mean_replicas))
        .add("settling_time", rounded(outcome.settling_time))
        .add("overshoot", Value::integer(outcome.overshoot))
        .add("power", rounded(outcome.power));
    if (json) {
      row.add("power_source", Value::text("modelled"))
          .add("steps", Value::integer(std::ssize(outcome.steps)))
          .add("moved_groups", Value::integer(outcome.moved_groups))
          .add("cause",
               outcome.cause == elastic::Cause::kNone ? Value() : Value::text(name_of(outcome.cause)));
    }
    printer.add_object(row.take());
  }
  return printer.finish();
}

std::string draw(const Scenario& scenario, const elastic::Workload& workload,
                 const std::vector<Outcome>& outcomes) {
  const auto series = [&](std::string_view name, auto value_at) {
    ChartSeries line{std::string(name)};
    for (std::size_t i = 0; i < scenario.trace.size(); ++i)
      line.points.push_back({static_cast<double>(i), 1.0 * value_at(i)});
    return line;
  };
  ChartPanel replicas{"replicas"}, latency{"mean latency (ms)", {}, true}, frequency{"frequency (GHz)"};
  for (const Outcome& run : outcomes) {
    if (run.strategy == "lat-power")
      frequency.series.push_back(series(run.strategy, [&](std::size_t i) { return run.steps[i].frequency; }));
    if (run.strategy != "predictive" && run.strategy != "rules" && run.strategy != "headroom") continue;
    replicas.series.push_back(series(run.strategy, [&](std::size_t i) { return run.steps[i].replicas; }));
    latency.series.push_back(
        series(run.strategy, [&](std::size_t i) { return 1000 * run.steps[i].latency; }));
  }
  replicas.series.push_back(
      series("needed", [&](std::size_t i) { return workload.replicas_needed(workload.steps()[i].rate); }));
  latency.series.push_back(series("target", [&](std::size_t) { return 1000 * scenario.target(); }));
  replicas.series.back().dashed = latency.series.back().dashed = true;
  const ChartPanel rate{"rows a second",
                        {series("rate", [&](std::size_t i) { return workload.steps()[i].rate; })}};
  return svg_chart("Elasticity, simulated", "seconds", std::array{rate, replicas, latency, frequency});
}

ExitStatus run(const ElasticOptions& options) {
  const Result<Scenario> scenario = scenario_of(options);
  if (!scenario) return report(scenario.error(), kBadUsage);
  const elastic::Workload workload(*scenario);
  std::vector<Outcome> outcomes;
  for (const std::string_view strategy : elastic::kStrategyNames)
    outcomes.push_back(simulate(*scenario, workload, strategy));

  Result<> written = print(outcomes, options.json);
  if (written && !options.svg.empty())
    written = replace_file(options.svg, draw(*scenario, workload, outcomes), 0644);
  if (!written) return report(written.error(), kFailed);
  if (options.json) return kDone;
  fmt::print(
      stderr,
      "Simulated: {} steps of 1 s, with a target of {:g} ms. Power is modelled, in cores at full speed.\n",
      scenario->trace.size(), 1000 * scenario->target());
  if (const elastic::Cause cause = outcomes.front().cause; cause != elastic::Cause::kNone)
    fmt::print(stderr, "At times the target could not be met. The cause: {}.\n", name_of(cause));
  return kDone;
}

}  // namespace

Command simulate_elastic_command() {
  const auto options = std::make_shared<ElasticOptions>();
  Scenario& scenario = options->scenario;
  return {
      "elastic",
      "Compare the elastic controller with other strategies on a trace of rates",
      "weir simulate elastic --trace rates.csv --svg run.svg",
      {{"--trace", &options->trace, "A CSV with a row for each step, or a count and lines of 'second rate'",
        true},
       {"--column", &options->column, "The CSV's column of rates"},
       {"--keys", &options->keys, "A file of key frequencies; without it, keys are even"},
       {"--json", &options->json, "Print a JSON line for each strategy"},
       {"--svg", &options->svg, "Draw the run in this file"},
       {"--target", &scenario.target_in_service_times, "The latency target, in service times"},
       {"--service-time", &options->service_time, "A row's mean cost at the highest frequency"},
       {"--service-deviation", &scenario.service_deviation, "Its standard deviation, over its mean"},
       {"--move-time", &options->move_time, "How long a move parks its keys"},
       {"--max-replicas", &options->max_replicas, "The cores at hand"},
       {"--peak-replicas", &options->peak_replicas, "Scale the trace so that its peak needs this many"},
       {"--peak-rate", &scenario.peak_rate, "Or scale it to this many rows a second"},
       {"--horizon", &options->horizon, "The steps that the controller plans for"},
       {"--switching-cost", &scenario.controller.switching_cost, "The core-seconds that a change must save"},
       {"--seed", &options->seed, "For arrivals and service times"}},
      [options] { return run(*options); }};
}

}  // namespace weir::cli
