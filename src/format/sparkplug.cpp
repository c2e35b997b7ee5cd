#include "format/sparkplug.h"

#include <algorithm>

#include "data/encoding.h"
#include "format/rows.h"
#include "format/sparkplug_births.h"

namespace weir::format {
namespace {

using sparkplug::Metric;

// spBv1.0/GROUP/TYPE/NODE[/DEVICE], or spBv1.0/STATE/HOST.
struct Topic {
  std::string_view group, type, node, device;
};

std::string_view take_level(std::string_view& topic) {
  const std::string_view level = topic.substr(0, topic.find('/'));
  topic.remove_prefix(std::min(level.size() + 1, topic.size()));
  return level;
}

std::optional<Topic> parse_topic(std::string_view text) {
  // A bridge may have put levels in front.
  while (!text.empty() && take_level(text) != "spBv1.0") {
  }
  const Topic topic{take_level(text), take_level(text), take_level(text), take_level(text)};
  if (topic.group == "STATE" && !topic.type.empty() && topic.node.empty())
    return Topic{"", "STATE", topic.type, ""};
  if (topic.node.empty() || !text.empty() || !topic.type.starts_with(topic.device.empty() ? 'N' : 'D')) {
    return std::nullopt;
  }
  const std::string_view kind = topic.type.substr(1);
  return kind == "BIRTH" || kind == "DATA" || kind == "DEATH" || kind == "CMD" ? std::optional(topic)
                                                                               : std::nullopt;
}

Value number_or_null(std::optional<std::uint64_t> number) {
  return number ? sparkplug::unsigned_number(*number) : Value();
}

class SparkplugDecoder final : public MessageDecoder {
 public:
  explicit SparkplugDecoder(std::vector<Field> fields) : fields_(std::move(fields)) {}

  void decode(std::span<const Payload> messages, Arena& arena, Decoded& out) override {
    Rows rows(fields_, messages.size(), arena, out);
    for (index_ = 0; index_ < messages.size(); ++index_) {
      payload_ = messages[index_].bytes;
      const Result<void> decoded = decode_message(messages[index_].topic, rows);
      if (!decoded) rows.reject(index_, decoded.error().message, payload_);
    }
  }

  void save(ByteWriter& out) const override { births_.save(out); }
  void load(ByteReader& in) override { births_.load(in); }

 private:
  Result<void> decode_message(std::string_view topic_text, Rows& rows) {
    const std::optional<Topic> topic = parse_topic(topic_text);
    if (!topic) return fail("the topic is not Sparkplug B's spBv1.0/GROUP/TYPE/NODE[/DEVICE]");
    topic_ = *topic;
    if (topic_.type == "STATE") return decode_host_state(rows);
    WEIR_TRY(sparkplug::parse_message(payload_, message_));
    sender_.assign(topic_.group).append("/").append(topic_.node).append("/").append(topic_.device);
    if (topic_.type == "NBIRTH") births_.forget_node(sender_);
    if (topic_.type.ends_with("BIRTH")) births_.remember(sender_, message_.metrics);
    // A death leaves the aliases alone: it may be the late will of a session that has been replaced.
    if (message_.metrics.empty() && (topic_.type.ends_with("DEATH") || topic_.type.ends_with("BIRTH"))) {
      add_row({}, Value(), rows);
    }
    const sparkplug::Birth* birth = births_.find(sender_);
    // One rejection stands for them all, since each would carry the same payload.
    Result<void> first_failure;
    std::size_t failures = 0;
    for (const Metric& metric : message_.metrics) {
      Result<void> added = add_metric(metric, birth, rows);
      if (!added && failures++ == 0) first_failure = std::move(added);
    }
    if (failures < 2) return first_failure;
    return fail("{} (the first of {} metrics that cannot be read)", first_failure.error().message, failures);
  }

  Result<void> decode_host_state(Rows& rows) {
    const Value state = parse_json(payload_, rows.arena()).value_or(Value());
    const Value online = json_step(state, {"online"}, rows.arena());
    const Value time = json_step(state, {"timestamp"}, rows.arena());
    if (!online.is(Type::Bool)) return fail("a STATE message is a JSON object with online and timestamp");
    message_ = {};
    if (time.is(Type::Int)) message_.timestamp_ms = static_cast<std::uint64_t>(time.as_int());
    add_row({.name = "online"}, online, rows);
    return {};
  }

  Result<void> add_metric(Metric metric, const sparkplug::Birth* birth, Rows& rows) {
    if (const auto* announced = birth != nullptr ? birth->find(metric) : nullptr) {
      // Copied, since a later message of this batch may replace the birth.
      if (metric.name.empty()) metric.name = rows.arena().copy(announced->first);
      if (metric.datatype == 0) metric.datatype = announced->second;
    }
    if (metric.name.empty() && !metric.alias) return fail("a metric has neither name nor alias");
    if (metric.name.empty()) {
      return fail("no birth has named alias {}: ask the edge node for a rebirth", *metric.alias);
    }
    add_row(metric, WEIR_TRY(sparkplug::read_value(metric.value, metric.datatype, rows.arena())), rows);
    return {};
  }

  void add_row(const Metric& metric, Value value, Rows& rows) const {
    const std::optional<std::uint64_t> time =
        metric.timestamp_ms ? metric.timestamp_ms : message_.timestamp_ms;
    const JsonMember members[] = {{"group_id", text_or_null(topic_.group)},
                                  {"edge_node", Value::text(topic_.node)},
                                  {"device", text_or_null(topic_.device)},
                                  {"message_type", Value::text(topic_.type)},
                                  {"name", text_or_null(metric.name)},
                                  {"value", value},
                                  {"timestamp", time ? sparkplug::time_of_milliseconds(*time) : Value()},
                                  {"datatype", sparkplug::datatype_name(metric.datatype)},
                                  {"alias", number_or_null(metric.alias)},
                                  {"seq", number_or_null(message_.sequence)},
                                  {"is_historical", Value::boolean(metric.is_historical)}};
    rows.add(index_, members, Value::bytes(payload_));
  }

  std::vector<Field> fields_;
  sparkplug::Births births_;

  // The message being decoded.
  std::uint32_t index_ = 0;
  std::string_view payload_;
  Topic topic_;
  std::string sender_;
  sparkplug::Message message_;
};

}  // namespace

std::unique_ptr<MessageDecoder> make_sparkplug_decoder(std::vector<Field> fields) {
  return std::make_unique<SparkplugDecoder>(std::move(fields));
}

}  // namespace weir::format
