#include "udp/rows.h"

#include "base/log.h"
#include "data/encoding.h"
#include "plan/udp.h"

namespace weir::udp {
namespace {

using offload::Message;
using Reading = plan::UdpSource::Reading;

Value value_of(const offload::Field& field, std::int64_t raw) {
  return !field.is_signed && raw < 0 ? Value() : Value::integer(raw);
}

// Each appends the aggregates' values, and gives the row's time. Empty if the message is damaged.
std::optional<Timestamp> read_summary(const Message& summary, const plan::UdpSource& source,
                                      const offload::Action& action, std::vector<Value>& row) {
  if (summary.body.size() != 8 * (action.aggregates.size() + 1)) return std::nullopt;
  const auto rows = static_cast<std::int64_t>(source.window.size);
  const Timestamp first = offload::word_at(summary.body, 0);
  for (const Reading& reading : source.readings) {
    const auto word = [&] { return offload::word_at(summary.body, reading.aggregate + 1); };
    switch (reading.kind) {
      case Reading::Kind::Value:
        row.push_back(value_of(action.aggregates[reading.aggregate].field, word()));
        break;
      case Reading::Kind::Mean:
        row.push_back(Value::real(static_cast<double>(word()) / static_cast<double>(rows)));
        break;
      case Reading::Kind::Rows: row.push_back(Value::integer(rows)); break;
      case Reading::Kind::FirstArrival:
        row.push_back(Value::time(first > 0 && first < kMaxDuration ? first : summary.arrival));
    }
  }
  return summary.arrival;
}

std::optional<Timestamp> read_row(const Message& message, std::size_t aggregates, std::vector<Value>& row) {
  ByteReader in(message.body);
  for (std::size_t i = 0; i < aggregates; ++i) row.push_back(read_value(in));
  const auto time = in.fixed<Timestamp>();
  return in.ok() && in.at_end() && time >= 0 && time <= 2 * kMaxDuration ? std::optional(time) : std::nullopt;
}

}  // namespace

void emit_rows(const dataflow::Flow& flow, const plan::UdpSource& source, std::span<const Message> messages,
               operators::Turn& turn) {
  if (!source.windows || !source.action) return;
  const operators::Grouping& grouping = source.windows->grouping;
  const offload::Action& action = *source.action;
  const bool by_time = source.window.kind == offload::Window::Kind::Time;
  turn.width = flow.plan().names.size();
  operators::Emitter out(*flow.plan().nodes[source.windows->node].op, grouping.outputs, turn);
  std::vector<Value> row;
  for (const Message& message : messages) {
    row.clear();
    if (action.key) row.push_back(value_of(*action.key, message.key));
    const std::optional<Timestamp> time = action.stage == offload::Action::Stage::Aggregate
                                              ? read_summary(message, source, action, row)
                                              : read_row(message, grouping.aggregates.size(), row);
    if (!time) {
      log::warning("{} was sent a row that cannot be read", flow.name());
      continue;
    }
    const Timestamp end = by_time ? *time + 1 : *time;
    out.put(row);
    out.put(Value::time(by_time ? end - static_cast<Micros>(source.window.size) : end));
    out.put(Value::time(end));
    out.put(Value::time(*time));
    out.end_row();
  }
  out.send(kLongAgo);
}

dataflow::Rejection rejection_of(const Message& message, const plan::UdpSource& source) {
  const bool late = message.kind == Message::Kind::Late;
  std::string detail = "its time is more than `ahead` past its arrival, or before 1970";
  if (late) {
    detail = fmt::format(
        "its time is before the watermark {}; `lateness` sets how long to wait",
        format_time(static_cast<Timestamp>(std::min<std::uint64_t>(message.position, kMaxDuration))));
  }
  return {.reason = late ? dataflow::Verdict::Late : dataflow::Verdict::Future,
          .detail = std::move(detail),
          .origin = std::string(plan::kUdpTopics) + source.address(),
          .text = excerpt(message.body, offload::kMaxDatagramBytes),
          .arrival = message.arrival};
}

}  // namespace weir::udp
