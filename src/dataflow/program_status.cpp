#include "dataflow/program_status.h"

#include "custom/user_operator.h"
#include "data/encoding.h"

namespace weir::dataflow {
namespace {

using custom::UserOperator;

bool is_down(const UserOperator* op) { return op->health().failures_in_a_row > 0; }

std::string describe(const UserOperator& op) {
  const custom::Health& health = op.health();
  std::vector<std::string> pids(health.pids.size());
  std::ranges::transform(health.pids, pids.begin(), [](int pid) { return std::to_string(pid); });

  const char* state = is_down(&op)            ? "restarting"
                      : !pids.empty()         ? "running"
                      : op.backlog_rows() > 0 ? "starting"
                                              : "idle";
  return JsonObject()
      .add("operator", op.declaration().name)
      .add("state", state)
      .add("replicas", op.replicas())
      .add_array("pids", pids)
      .add("backlog", op.backlog_rows())
      .add("failures", health.failures)
      .add("restarts", health.restarts)
      .add("back_off_ms", health.back_off / kMillisecond)
      .add("last_error", text_or_null(health.last_error))
      .add("refused", op.statistics().refused)
      .add("last_refusal", text_or_null(op.statistics().last_refusal))
      .add("skipped", op.statistics().skipped)
      .add("overflowed", op.statistics().overflowed)
      .take();
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

void add_program_status(JsonObject& json, const Flow& flow) {
  std::vector<std::string> programs;
  for (const UserOperator* op : flow.plan().user_operators) programs.push_back(describe(*op));
  if (!programs.empty()) json.add_array("programs", programs);
}

std::vector<std::string> program_warnings(const Flow& flow) {
  std::vector<std::string> warnings;
  for (const UserOperator* op : flow.plan().user_operators) {
    const custom::Declaration& declared = op->declaration();
    const custom::Health& health = op->health();
    if (health.failures > 0 && !health.gave_up) {
      std::string text =
          fmt::format("operator {} has failed {}", declared.name, counted(health.failures, "time"));
      if (!declared.stateless && !declared.snapshots)
        text += ", and lost its state, since it takes no snapshots";
      if (is_down(op) && op->backlog_rows() > 0) {
        text += fmt::format("; it is restarted after {}, with {} waiting", format_duration(health.back_off),
                            counted(op->backlog_rows(), "row"));
      }
      warnings.push_back(text + "; the last time, " + health.last_error);
    }
    if (op->statistics().refused > 0) {
      warnings.push_back(fmt::format("operator {} refused {}; the last: {}", declared.name,
                                     counted(op->statistics().refused, "row"),
                                     op->statistics().last_refusal));
    }
  }
  return warnings;
}

bool is_restarting(const Flow& flow) { return std::ranges::any_of(flow.plan().user_operators, is_down); }

std::uint64_t rows_refused_by_programs(const Flow& flow) {
  std::uint64_t rows = 0;
  for (const UserOperator* op : flow.plan().user_operators) rows += op->statistics().refused;
  return rows;
}

Result<void> check_programs(const Flow& flow) {
  for (const UserOperator* op : flow.plan().user_operators) {
    if (op->health().gave_up) return fail("operator {}: {}", op->declaration().name, op->health().last_error);
  }
  return {};
}

void write_program_metrics(MetricsWriter& out, std::span<const Flow* const> flows) {
  const auto family = [&](std::string_view name, std::string_view type, std::string_view help,
                          std::uint64_t (*value)(const UserOperator&)) {
    out.family(name, type, help);
    for (const Flow* flow : flows) {
      std::map<std::string_view, std::uint64_t> sums;  // A rule may use one operator twice.
      for (const UserOperator* op : flow->plan().user_operators) sums[op->declaration().name] += value(*op);
      for (const auto& [op, sum] : sums)
        out.sample(static_cast<double>(sum), {{"rule", flow->name()}, {"operator", op}});
    }
  };
  using Op = const UserOperator&;
  family("weir_operator_processes", "gauge", "Copies of an operator's program that are answering.",
         [](Op op) -> std::uint64_t { return op.health().pids.size(); });
  family("weir_operator_backlog_rows", "gauge", "Rows that wait for an operator's program.",
         [](Op op) -> std::uint64_t { return op.backlog_rows(); });
  family("weir_operator_failures_total", "counter", "Times that a program crashed, hung or broke a limit.",
         [](Op op) { return op.health().failures; });
  family("weir_operator_restarts_total", "counter", "Restarts after those failures.",
         [](Op op) { return op.health().restarts; });
  family("weir_operator_refused_rows_total", "counter", "Rows that a program answered with an error.",
         [](Op op) { return op.statistics().refused; });
  family("weir_operator_skipped_rows_total", "counter", "Rows given up on after repeated failures.",
         [](Op op) { return op.statistics().skipped; });
  family("weir_operator_overflowed_rows_total", "counter", "Rows dropped at a full backlog.",
         [](Op op) { return op.statistics().overflowed; });
}

}  // namespace weir::dataflow
