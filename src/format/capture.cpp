#include "format/capture.h"

#include "data/encoding.h"
#include "data/json_cursor.h"
#include "data/time_text.h"
#include "format/record_cutter.h"

namespace weir::format {
namespace {

struct CaptureMembers {
  Value time = Value::missing(), topic, qos, retain, length, base64, payload, link, first_time;
  std::string_view payload_token;
};

CaptureMembers members_of(Value object, Arena& arena) {
  CaptureMembers members;
  for (JsonCursor cursor(object.as_text()); cursor.next();) {
    const std::string_view name = cursor.name(arena);
    const Value value = cursor.value(arena);
    if (name == "tst") members.time = value;
    if (name == "topic") members.topic = value;
    if (name == "link") members.link = value;
    if (name == "first_tst") members.first_time = value;
    if (name == "qos") members.qos = value;
    if (name == "retain") members.retain = value;
    if (name == "payloadlen") members.length = value;
    if (name == "payload_base64") members.base64 = value;
    if (name != "payload") continue;
    members.payload = value;
    members.payload_token = cursor.token();
  }
  return members;
}

Result<std::string_view> payload_of(const CaptureMembers& members, Arena& arena) {
  if (members.base64.is_null()) {
    if (members.payload.is_null()) return std::string_view();
    return members.payload.is(Type::Text) ? members.payload.as_text() : members.payload_token;
  }
  const auto bytes = members.base64.is(Type::Text) ? decode_base64(members.base64.as_text()) : std::nullopt;
  if (!bytes) return fail("payload_base64 is not base64");
  return arena.copy(*bytes);
}

Result<Captured> parse_captured(std::string_view line, Arena& arena, std::string& warning) {
  const std::optional<Value> object = parse_json(line, arena);
  if (!object) return fail("{}", explain_invalid_json(line));
  if (!is_object(*object)) return fail("a line of a capture is an object with tst, topic and payload");
  const CaptureMembers members = members_of(*object, arena);
  if (!members.topic.is(Type::Text) || members.topic.as_text().empty()) return fail("the line has no topic");
  if (members.time.is_null()) return fail("the line has no tst, its time of arrival");
  const std::optional<Timestamp> arrival = read_time(members.time);
  if (!arrival) return fail("tst must be epoch seconds or an ISO 8601 time");
  const std::int64_t qos = members.qos.is(Type::Int) ? members.qos.as_int() : 0;
  if (qos < 0 || qos > 2) return fail("qos must be 0, 1 or 2");
  const bool retain =
      members.retain.is_true() || (members.retain.is(Type::Int) && members.retain.as_int() != 0);
  const std::string_view payload = WEIR_TRY(payload_of(members, arena));
  // %J prints a payload's JSON anew, so only raw text can be measured.
  const bool raw = members.payload.is_null() || members.payload.is(Type::Text);
  if (raw && members.length.is(Type::Int) && members.length.as_int() != std::ssize(payload)) {
    warning =
        fmt::format("payloadlen is {} but the payload has {} bytes; binary payloads need payload_base64",
                    members.length.as_int(), payload.size());
  }
  return Captured{*arrival,
                  members.topic.as_text(),
                  payload,
                  static_cast<int>(qos),
                  retain,
                  members.link.is(Type::Text) ? members.link.as_text() : "",
                  read_time(members.first_time).value_or(*arrival)};
}

class CaptureFile final : public CaptureReader {
 public:
  CaptureFile(std::unique_ptr<RecordCutter> cutter, std::uint64_t size)
      : cutter_(std::move(cutter)), size_(size) {}

  Result<bool> read(Line& line) override {
    std::string_view text;
    while (text.empty()) {
      if (unread_.empty()) {
        if (!WEIR_TRY(cutter_->read(block_))) return false;
        unread_ = block_.text;
      }
      text = trim(take_line(unread_));
      ++number_;
    }
    arena_.reset();
    line.number = number_;
    line.warning.clear();
    if (block_.oversized) {
      line.message = fail("the line is longer than {} MiB", kMaxRecordBytes >> 20);
    } else {
      line.message = parse_captured(text, arena_, line.warning);
    }
    return true;
  }

  bool ready() const override {
    return cutter_->source().never_waits() || unread_.find_first_not_of(" \t\r\n") != std::string_view::npos;
  }
  std::uint64_t bytes_read() const override { return cutter_->source().position(); }
  std::uint64_t bytes_total() const override { return size_; }

 private:
  std::unique_ptr<RecordCutter> cutter_;
  std::uint64_t size_;
  RecordBlock block_;
  std::string_view unread_;
  std::uint64_t number_ = 0;
  Arena arena_;
};

}  // namespace

void append_captured(std::string& out, const Captured& message) {
  out += R"({"tst":)";
  append_json(out, Value::time(message.arrival));
  out += R"(,"topic":)";
  append_json_string(out, message.topic);
  if (!message.link.empty()) {
    out += R"(,"link":)";
    append_json_string(out, message.link);
    out += R"(,"first_tst":)";
    append_json(out, Value::time(message.first_arrival));
  }
  const Value payload = text_or_bytes(message.payload);
  out += fmt::format(R"(,"qos":{},"retain":{:d},"payloadlen":{},"{}":)", message.qos, message.retain,
                     message.payload.size(), payload.is(Type::Text) ? "payload" : "payload_base64");
  append_json(out, payload);
  out += "}\n";
}

Result<std::unique_ptr<CaptureReader>> CaptureReader::open(const std::string& path) {
  std::unique_ptr<RecordCutter> cutter = WEIR_TRY(RecordCutter::open(path, Settings(), make_text_syntax()));
  return std::make_unique<CaptureFile>(std::move(cutter), stored_size(path));
}

}  // namespace weir::format
