#include "dataflow/diagnosis.h"

#include "base/text.h"
#include "data/encoding.h"
#include "data/json.h"
#include "dataflow/live_feed.h"
#include "dataflow/program_status.h"
#include "operators/replicas/replicated.h"

namespace weir::dataflow {
namespace {

std::vector<std::string> as_json(const std::vector<std::string>& texts) {
  std::vector<std::string> quoted(texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) append_json_string(quoted[i], texts[i]);
  return quoted;
}

const Reader& reader_of(const Flow& flow, std::size_t source) {
  return *std::next(flow.readers().begin(), static_cast<std::ptrdiff_t>(source));
}

// A flow is given the watermark only when it has work to do, so its source may be further on.
Timestamp watermark_of(const Reader& reader, Timestamp now) {
  if (!reader.live || reader.flow().paused) return reader.watermark;
  return std::max(reader.watermark, SourceClock(reader.live->clock()).watermark(reader.live->held(now)));
}

std::string held_back_by(const Reader& reader, Timestamp now) {
  if (!reader.live) return "the input";
  if (const Link* link = reader.live->holding_link(now)) {
    return fmt::format("the bridge {}, which has forwarded what arrived up to {}", link->name,
                       format_time(link->frontier));
  }
  const std::string& source = reader.source().identity;
  if (!reader.live->clock().started()) return source + ", which has had no row with a time";
  if (!reader.live->clock().runs()) return source + ", whose clock waits for its next row";
  return fmt::format("{}, with a lateness of {}", source, format_duration(reader.source().rules.lateness));
}

// The time-dependent source that is furthest behind; one that has no clock borrows the others'.
const Reader* slowest_reader(const Flow& flow, Timestamp now) {
  const Reader* slowest = nullptr;
  const auto rank = [now](const Reader& reader) {
    const bool borrows = reader.live && !reader.live->clock().started() && reader.live->clock().runs();
    return borrows ? kNever : watermark_of(reader, now);
  };
  for (const Reader& reader : flow.readers()) {
    if (reader.source().rejects_by_time && (!slowest || rank(reader) < rank(*slowest))) slowest = &reader;
  }
  return slowest;
}

std::string why_step_is_quiet(const Flow& flow, std::size_t index, Timestamp now) {
  const plan::Plan::Node& node = flow.plan().nodes[index];
  const std::uint64_t rows = rows_into(flow, index);
  if (node.source && flow.plan().sources[*node.source].kind != plan::Source::Kind::Topic) return {};
  if (node.source && flow.plan().sources[*node.source].udp) {
    if (rows == 0) return "no datagram has come on " + flow.plan().sources[*node.source].identity;
    if (flow.output().counters().rows_out > 0) return {};  // The data path may have done its work.
  }
  if (node.source && rows == 0) return "no message has come on " + flow.plan().sources[*node.source].target;
  if (node.op->counters().rows_out > 0 || (rows == 0 && node.op->held() == 0)) return {};
  const std::string text =
      fmt::format("{} rows have gone into `{}` and none has come out", rows, flow.plan().describe(index));
  const Reader* slowest = slowest_reader(flow, now);
  const Value due = time_or_null(node.op->next_due());
  if (node.op->held() == 0 || due.is_null() || !slowest) return text;
  return fmt::format("{}; it waits for the watermark to reach {}", text, format_time(due.as_int()));
}

std::vector<std::string> why_quiet(const Flow& flow, Timestamp now) {
  std::vector<std::string> reasons;
  if (flow.paused) reasons.emplace_back("it is paused");
  for (std::string& warning : program_warnings(flow)) reasons.push_back(std::move(warning));
  for (const MissingField& field : missing_fields(flow)) {
    if (field.never_seen) reasons.push_back(describe_never_seen(field));
  }
  for (const Verdict reason : kReasons) {
    const Rejected& rejected = flow.rejected(reason);
    if (rejected.count == 0) continue;
    reasons.push_back(fmt::format("{} rows were rejected as {}; the last: {}", rejected.count,
                                  name_of(reason), rejected.recent.back().detail));
  }
  const std::size_t steps = flow.plan().nodes.size() - (flow.kind() == Flow::Kind::Table ? 1 : 0);
  for (std::size_t index = 0; index < steps; ++index) {
    if (std::string reason = why_step_is_quiet(flow, index, now); !reason.empty())
      reasons.push_back(std::move(reason));
  }
  for (std::string& warning : limit_warnings(flow)) reasons.push_back(std::move(warning));
  return reasons;
}

std::vector<std::string> operators_of(const Flow& flow) {
  std::vector<std::string> steps;
  const plan::Plan& plan = flow.plan();
  for (std::size_t index = 0; index < plan.nodes.size(); ++index) {
    const plan::Plan::Node& node = plan.nodes[index];
    const operators::Counters& counters = node.op->counters();
    std::vector<std::string> inputs;
    for (const std::size_t input : node.inputs) inputs.push_back(std::to_string(input));
    const auto* replicated = dynamic_cast<const operators::Replicated*>(node.op.get());
    steps.push_back(JsonObject()
                        .add("operator", plan.describe(index))
                        .add_array("inputs", inputs)
                        .add("rows_in", rows_into(flow, index))
                        .add("rows_out", counters.rows_out)
                        .add("held", node.op->held())
                        .add("replicas", replicated ? replicated->replicas() : 1)
                        .add("evicted", counters.evicted)
                        .add("dropped", counters.dropped)
                        .take());
  }
  return steps;
}

void add_details(JsonObject& json, const Flow& flow, Timestamp now) {
  json.add_array("why_quiet", as_json(why_quiet(flow, now))).add_array("operators", operators_of(flow));
  const Reader* slowest = slowest_reader(flow, now);
  json.add("watermark", slowest ? time_or_null(watermark_of(*slowest, now)) : Value());
  slowest ? json.add("held_back_by", held_back_by(*slowest, now)) : json.add("held_back_by", Value());
  std::vector<std::string> fields, samples, targets;
  for (const plan::Sink& sink : flow.plan().sinks) targets.push_back(sink.target);
  json.add_array("into", as_json(targets));
  for (const MissingField& field : missing_fields(flow)) {
    fields.push_back(JsonObject()
                         .add("field", field.name)
                         .add("rows", field.rows)
                         .add("never_seen", field.never_seen)
                         .add("nearest", text_or_null(field.nearest))
                         .take());
  }
  for (const Verdict reason : kReasons) {
    for (const Rejection& rejection : flow.rejected(reason).recent) samples.push_back(rejection.to_json());
  }
  json.add_array("missing_fields", fields).add_array("rejected_samples", samples);
  json.add("unusable_values", unusable_values(flow)).add("loops_stopped", flow.loops_stopped);
}

}  // namespace

std::vector<MissingField> missing_fields(const Flow& flow) {
  std::vector<MissingField> fields;
  for (const Reader& reader : flow.readers()) {
    for (std::size_t i = 0; i < reader.feed_columns().size(); ++i) {
      const Feed::Column& column = reader.feed().column(reader.feed_columns()[i]);
      const plan::SourceColumn& own = reader.source().columns[i];
      if (column.missing == 0 || own.field.optional) continue;
      MissingField& field =
          fields.emplace_back(MissingField{own.name, column.missing, column.missing == column.rows});
      if (!field.never_seen) continue;
      field.seen = reader.feed().names_seen();
      field.nearest = nearest_name(field.name, field.seen);
    }
  }
  return fields;
}

std::string describe_never_seen(const MissingField& field) {
  constexpr std::size_t kListed = 12;
  std::string text = fmt::format("the field {} was never seen", field.name);
  if (!field.nearest.empty()) return fmt::format("{}; did you mean {}?", text, field.nearest);
  for (std::size_t i = 0; i < std::min(field.seen.size(), kListed); ++i)
    text += (i == 0 ? "; these were: " : ", ") + field.seen[i];
  return text;
}

std::uint64_t unusable_values(const Flow& flow) {
  std::uint64_t count = flow.output().counters().unusable;
  for (const Reader& reader : flow.readers()) count += reader.unusable();
  for (const plan::Plan::Node& node : flow.plan().nodes) count += node.op->counters().unusable;
  return count;
}

std::vector<std::string> limit_warnings(const Flow& flow) {
  std::vector<std::string> warnings;
  const auto add = [&](const operators::Operator& op) {
    for (const auto& [count, what] : {std::pair(op.counters().evicted, "idle keys were forgotten"),
                                      std::pair(op.counters().dropped, "rows were dropped")}) {
      if (count > 0)
        warnings.push_back(fmt::format("{} {} at `{}`: {}", count, what, op.describe(flow.plan().names),
                                       op.limit_message()));
    }
  };
  for (const plan::Plan::Node& node : flow.plan().nodes) add(*node.op);
  add(flow.output());
  if (flow.loops_stopped > 0)
    warnings.push_back(
        fmt::format("{} messages were stopped in a loop of rules, after 16 hops", flow.loops_stopped));
  return warnings;
}

std::uint64_t rows_into(const Flow& flow, std::size_t node) {
  const plan::Plan::Node& step = flow.plan().nodes[node];
  return step.source ? reader_of(flow, *step.source).records() : step.op->counters().rows_in;
}

std::uint64_t rows_read(const Flow& flow) {
  std::uint64_t count = 0;
  for (const Reader& reader : flow.readers()) count += reader.records();
  return count;
}

void add_status(JsonObject& json, const Flow& flow, Timestamp now, bool detailed) {
  JsonObject rejected;
  for (const Verdict reason : kReasons) rejected.add(name_of(reason), flow.rejected(reason).count);
  json.add("state", flow.paused           ? "paused"
                    : is_restarting(flow) ? "restarting"
                                          : "running")
      .add("rows_in", rows_read(flow))
      .add("rows_out", flow.output().counters().rows_out);
  json.add_json("rejected", rejected.take());
  add_program_status(json, flow);
  if (detailed) add_details(json, flow, now);
}

}  // namespace weir::dataflow
