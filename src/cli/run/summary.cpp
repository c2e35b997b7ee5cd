#include "cli/run/summary.h"

#include "data/encoding.h"
#include "dataflow/diagnosis.h"
#include "dataflow/program_status.h"

namespace weir::cli {
namespace {

void say(std::string_view prefix, std::string_view text) {
  std::string line(prefix);
  append_printable(line, text);
  fmt::print(stderr, "{}\n", line);
}

}  // namespace

std::uint64_t print_summary(const dataflow::Flow& flow) {
  using Kind = dataflow::Flow::Kind;
  const std::string prefix =
      flow.kind() == Kind::Query
          ? "weir: "
          : fmt::format("weir: {} {}: ", flow.kind() == Kind::Rule ? "rule" : "table", flow.name());
  std::uint64_t lost = flow.loss().empty() ? 0 : 1;
  for (const dataflow::Verdict reason : dataflow::kReasons) {
    const dataflow::Rejected& rejected = flow.rejected(reason);
    if (rejected.count == 0) continue;
    lost += rejected.count;
    say(prefix, fmt::format("{} row{} rejected as {}", rejected.count, rejected.count == 1 ? "" : "s",
                            name_of(reason)));
    for (const dataflow::Rejection& each : rejected.first) {
      say("  ", each.line > 0 ? fmt::format("line {} ({}): {}", each.line, each.origin, each.detail)
                              : fmt::format("{}: {}", each.origin, each.detail));
    }
  }
  for (const dataflow::MissingField& field : missing_fields(flow)) {
    say(prefix, field.never_seen ? describe_never_seen(field)
                                 : fmt::format("the field {} was missing, and so NULL, in {} row{}",
                                               field.name, field.rows, field.rows == 1 ? "" : "s"));
  }
  if (const std::uint64_t unusable = unusable_values(flow))
    say(prefix,
        fmt::format("{} value{} could not be used, and gave NULL", unusable, unusable == 1 ? "" : "s"));
  for (const std::string& warning : limit_warnings(flow)) say(prefix, warning);
  for (const std::string& warning : program_warnings(flow)) say(prefix, warning);
  return lost + rows_refused_by_programs(flow);
}

}  // namespace weir::cli
