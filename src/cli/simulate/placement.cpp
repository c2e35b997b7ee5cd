#include <cmath>

#include "base/file.h"
#include "base/svg_chart.h"
#include "cli/command.h"
#include "cli/row_printer.h"
#include "cli/simulate/matrix_file.h"
#include "data/json_object.h"
#include "placement/simulation/studies.h"

namespace weir::cli {
namespace {

using placement::Matrix;
using placement::Workload;

struct PlacementOptions {
  std::string latency, then, unit, svg;
  std::int64_t synthetic = 0, queries = 1000, runs = 3, producers = 4, seed = 1, reuse = 0;
  double selectivity = 0.125;
  bool decompose = false, json = false;
};

struct Report {
  std::vector<std::string> rows;
  std::string x_label;
  ChartPanel chart;
};

Value rounded(double value) { return Value::real(std::round(value * 1e4) / 1e4); }

Result<std::size_t> count_of(std::string_view flag, std::int64_t value, std::int64_t least,
                             std::int64_t most) {
  if (value < least || value > most) return fail("{} must be from {} to {}", flag, least, most);
  return static_cast<std::size_t>(value);
}

Result<Workload> workload_of(const PlacementOptions& options) {
  if (!(options.selectivity >= 0.001 && options.selectivity <= 1000))
    return fail("--selectivity must be from 0.001 to 1000");
  const auto queries = WEIR_TRY(count_of("--queries", options.queries, 1, 100'000));
  const auto runs = WEIR_TRY(count_of("--runs", options.runs, 1, 30));
  const auto producers = WEIR_TRY(count_of("--producers", options.producers, 1, 64));
  return Workload{queries, runs, producers, options.selectivity, static_cast<std::uint64_t>(options.seed)};
}

// Moves, reuse and summaries depend on the unit, since they ignore a gain of a few milliseconds.
Result<Matrix> matrix_in(const std::string& path, const std::string& unit) {
  if (unit != "ms" && unit != "s" && unit != "us" && !unit.empty()) return fail("--unit is s, ms or us");
  MatrixFile file = WEIR_TRY(read_matrix(path));
  const float scale = unit == "s" ? 1e3F : unit == "us" ? 1e-3F : 1;
  for (float& cell : file.cells) cell *= scale;
  return Matrix(file.nodes, std::move(file.cells));
}

Result<Matrix> matrix_of(const PlacementOptions& options) {
  if (options.latency.empty() == (options.synthetic == 0))
    return fail("give either --latency MATRIX or --synthetic NODES");
  if (options.synthetic == 0) return matrix_in(options.latency, options.unit);
  return Matrix::synthetic(WEIR_TRY(count_of("--synthetic", options.synthetic, 2, kMaxMatrixNodes)),
                           static_cast<std::uint64_t>(options.seed));
}

// At most a hundred points, with x running from 0 to `last_x`.
ChartSeries thinned(std::string_view name, std::span<const double> values, double last_x) {
  constexpr std::size_t kPoints = 100;
  ChartSeries series{std::string(name)};
  for (std::size_t i = 0; i < kPoints; ++i) {
    series.points.push_back({last_x * static_cast<double>(i) / kPoints, values[values.size() * i / kPoints]});
  }
  return series;
}

Report report_of(placement::Comparison comparison, bool detailed) {
  Report report{{}, "queries, best placed first (%)", {"usage over optimal", {}, true}};
  for (placement::Score& score : comparison.scores) {
    JsonObject row;
    row.add("strategy", score.strategy)
        .add("usage_penalty", rounded(score.usage_penalty))
        .add("delay_stretch", rounded(score.delay_stretch));
    if (detailed && score.strategy == "weir") {
      row.add("most_neighbours", comparison.most_neighbours)
          .add("most_probes", comparison.most_probes)
          .add("survey_messages_per_node", rounded(comparison.survey_messages_per_node))
          .add("messages_per_placement", rounded(comparison.messages_per_placement));
    }
    report.rows.push_back(row.take());
    std::ranges::sort(score.penalties);
    for (double& penalty : score.penalties) penalty += 1;
    report.chart.series.push_back(thinned(score.strategy, score.penalties, 100));
  }
  return report;
}

Report report_of(std::string_view method, const placement::Saving& saving) {
  Report report{{}, "queries", {"bytes in flight"}};
  for (auto [name, tally] : {std::pair("off", saving.off), std::pair("on", saving.on)}) {
    const double share = tally.usage.back() / saving.off.usage.back();
    for (double& usage : tally.usage) usage /= 1000;
    report.rows.push_back(JsonObject()
                              .add(method, std::string_view(name))
                              .add("operators", tally.operators)
                              .add("usage", std::llround(tally.usage.back()))
                              .add("saving", rounded(1 - share))
                              .take());
    report.chart.series.push_back(
        thinned(fmt::format("{} {}", method, name), tally.usage, static_cast<double>(tally.usage.size())));
  }
  return report;
}

Report report_of(const std::vector<placement::RecoveryRound>& rounds) {
  Report report{{}, "pings by each node since the change", {"usage above optimal (%)"}};
  report.chart.series = {{"weir"}, {"unmoved", {}, true}};
  for (const placement::RecoveryRound& round : rounds) {
    report.rows.push_back(JsonObject()
                              .add("pings", round.pings)
                              .add("usage_penalty", rounded(round.usage_penalty))
                              .add("unmoved_penalty", rounded(round.unmoved_penalty))
                              .add("moves", round.moves)
                              .add("cut_off", round.cut_off)
                              .take());
    report.chart.series[0].points.push_back({static_cast<double>(round.pings), 100 * round.usage_penalty});
    report.chart.series[1].points.push_back({static_cast<double>(round.pings), 100 * round.unmoved_penalty});
  }
  return report;
}

Result<Report> simulate(const PlacementOptions& options) {
  if (int{options.reuse != 0} + int{options.decompose} + int{!options.then.empty()} > 1)
    return fail("give only one of --reuse, --decompose and --then");
  const Workload workload = WEIR_TRY(workload_of(options));
  const Matrix matrix = WEIR_TRY(matrix_of(options));
  if (options.reuse != 0) {
    const std::size_t sharing = WEIR_TRY(count_of("--reuse", options.reuse, 1, 1000));
    return report_of("reuse", WEIR_TRY(study_reuse(workload, matrix, sharing)));
  }
  if (options.decompose) return report_of("decomposition", WEIR_TRY(study_decomposition(workload, matrix)));
  if (options.then.empty()) return report_of(WEIR_TRY(compare_strategies(workload, matrix)), options.json);
  const Matrix after = WEIR_TRY(matrix_in(options.then, options.unit));
  return report_of(WEIR_TRY(study_recovery(workload, matrix, after)));
}

ExitStatus run(const PlacementOptions& options) {
  const Result<Report> result = simulate(options);
  if (!result) return report(result.error(), kBadUsage);
  RowPrinter printer(options.json ? format::RowStyle::JsonLines : format::RowStyle::Table);
  for (const std::string& row : result->rows) printer.add_object(row);
  Result<> written = printer.finish();
  if (written && !options.svg.empty()) {
    written = replace_file(options.svg,
                           svg_chart("Placement, simulated", result->x_label, {&result->chart, 1}), 0644);
  }
  if (!written) return report(written.error(), kFailed);
  if (!options.json)
    fmt::print(stderr, "Simulated. Usage is rate times round trip; a penalty is a fraction above optimal.\n");
  return kDone;
}

}  // namespace

Command simulate_placement_command() {
  const auto options = std::make_shared<PlacementOptions>();
  return {
      "placement",
      "Compare Weir's placement of operators with other strategies on a matrix of round trips",
      "weir simulate placement --latency round-trips.tsv --svg placement.svg",
      {{"--latency", &options->latency, "A square table of round trips; 0 is one that is missing"},
       {"--unit", &options->unit, "Of the round trips: s, ms (the default) or us"},
       {"--synthetic", &options->synthetic, "Or make up a network of this many nodes"},
       {"--json", &options->json, "Print a JSON line for each strategy"},
       {"--svg", &options->svg, "Draw the result in this file"},
       {"--queries", &options->queries, "How many in each run"},
       {"--runs", &options->runs, "Each finds its coordinates afresh"},
       {"--producers", &options->producers, "How many feed each query's aggregate"},
       {"--selectivity", &options->selectivity, "The aggregate's output, over all its input"},
       {"--reuse", &options->reuse, "Compare reuse off and on, with this many queries for each aggregate"},
       {"--decompose", &options->decompose, "Compare decomposition off and on"},
       {"--then", &options->then, "Change to this matrix, and show how operators migrate"},
       {"--seed", &options->seed, "For neighbours and queries"}},
      [options] { return run(*options); }};
}

}  // namespace weir::cli
