#include "mesh/jetstream.h"

#include <algorithm>

#include "base/log.h"
#include "data/encoding.h"
#include "data/json.h"
#include "data/json_object.h"

namespace weir::mesh {
namespace {

// A request that meets an election is never answered, so it is better made again than waited for.
constexpr Micros kTimeout = kSecond, kCreateTimeout = 3 * kSecond, kReadTimeout = 3 * kSecond;

constexpr Micros kReplicaPatience = 500 * kMillisecond, kDoubtingReplicas = 10 * kSecond;
constexpr std::uint64_t kDeletesAtOnce = 128;

enum ErrorCode : std::int64_t {
  kNoSuitablePeers = 10005,
  kInsufficientResources = 10023,
  kNoSuchMessage = 10037,
  kNoSuchSequence = 10043,
  kNotDeleted = 10057,
  kNameInUse = 10058,
  kNoSuchStream = 10059,
  kWrongLastSequence = 10071,
  kNotClustered = 10074,
  kStoreFailed = 10077,
};

std::string to_json(const StreamConfig& config, int replicas) {
  return JsonObject()
      .add("name", config.name)
      .add("description", config.description)
      .add_json("subjects", fmt::format("[\"{}\"]", config.subjects))
      .add("storage", "file")
      .add("num_replicas", replicas)
      .add("max_bytes", config.max_bytes)
      .add("max_msgs", config.max_messages)
      .add("max_msgs_per_subject", config.max_per_subject)
      .add("discard", config.max_bytes > 0 ? "new" : "old")
      .add("allow_direct", true)
      .take();
}

std::string next_request(std::uint64_t sequence, const std::string& filter) {
  return JsonObject().add("seq", std::max<std::uint64_t>(sequence, 1)).add("next_by_subj", filter).take();
}

}  // namespace

class JetStream::Answer {
 public:
  static Result<Answer> parse(const Reply& reply) {
    if (reply.status == Reply::Status::kNobodyListens) return fail("JetStream is not available");
    if (reply.status != Reply::Status::kAnswered) return fail("{}", reply.bytes);
    Answer answer;
    const std::optional<Value> root = parse_json(answer.arena_->copy(reply.bytes), *answer.arena_);
    if (!root) return fail("JetStream's answer is not JSON");
    answer.root_ = *root;
    return answer;
  }

  // A member's member is "a.b".
  Value get(std::string_view path) const {
    Value value = root_;
    for (std::size_t start = 0; start < path.size();) {
      const std::size_t end = std::min(path.find('.', start), path.size());
      value = json_step(value, {std::string(path.substr(start, end - start)), true}, *arena_);
      start = end + 1;
    }
    return value;
  }
  std::int64_t number(std::string_view path) const {
    return get(path).is(Type::Int) ? get(path).as_int() : 0;
  }
  std::string text(std::string_view path) const {
    const Value value = get(path);
    return value.is(Type::Text) ? std::string(value.as_text()) : "";
  }
  std::vector<JsonMember> items(std::string_view path) const {
    std::vector<JsonMember> members;
    append_members(members, get(path), *arena_);
    return members;
  }

  bool is(ErrorCode code) const { return number("error.err_code") == code; }
  Result<> check() const {
    if (get("error").is_null()) return {};
    return fail("JetStream: {}", text("error.description"));
  }
  Result<StreamInfo> stream_info() const {
    WEIR_TRY(check());
    // Without a leader, a replica answers with what it happens to have.
    if (number("config.num_replicas") > 1 && text("cluster.leader").empty())
      return fail("JetStream is choosing a leader for {}", text("config.name"));
    return StreamInfo{text("config.description"), static_cast<std::uint64_t>(number("state.last_seq"))};
  }

 private:
  std::unique_ptr<Arena> arena_ = std::make_unique<Arena>();
  Value root_;
};

JetStream::JetStream(Connection& connection, const Site& site, std::size_t servers)
    : connection_(connection),
      api_(site.empty() ? "$JS.API." : fmt::format("$JS.{}.API.", site)),
      is_core_(site.empty()),
      replicas_(servers == 0 ? 3 : static_cast<int>(std::min<std::size_t>(servers, 3))) {}

Result<JetStream::Answer> JetStream::call(const std::string& operation, std::string_view request,
                                          Micros timeout) {
  return Answer::parse(connection_.request(api_ + operation, request, timeout));
}

Result<std::optional<StreamInfo>> JetStream::info(const std::string& stream) {
  const Answer answer = WEIR_TRY(call("STREAM.INFO." + stream, {}, kTimeout));
  if (answer.is(kNoSuchStream)) return std::nullopt;
  return WEIR_TRY(answer.stream_info());
}

Result<StreamInfo> JetStream::accept(const StreamConfig& config, const Answer& answer) {
  StreamInfo info = WEIR_TRY(answer.stream_info());
  if (answer.number("config.num_replicas") == 2 && replicas_ == 3) {
    StreamConfig actual = config;
    actual.description = info.description;
    actual.max_bytes = answer.number("config.max_bytes");
    const std::lock_guard lock(mutex_);
    short_of_replicas_.insert(std::move(actual));
  }
  return info;
}

Result<StreamInfo> JetStream::ensure(const StreamConfig& config) {
  const Answer answer = WEIR_TRY(call("STREAM.INFO." + config.name, {}, kTimeout));
  return answer.is(kNoSuchStream) ? create(config) : accept(config, answer);
}

Result<StreamInfo> JetStream::create(const StreamConfig& config) {
  for (int replicas = replicas_;;) {
    const Answer answer =
        WEIR_TRY(call("STREAM.CREATE." + config.name, to_json(config, replicas), kCreateTimeout));
    if (answer.is(kNotClustered) && replicas > 1) {
      replicas_ = replicas = 1;
    } else if ((answer.is(kNoSuitablePeers) || answer.is(kInsufficientResources)) && replicas == 3) {
      replicas = 2;
    } else if (answer.is(kNameInUse)) {
      return accept(config, WEIR_TRY(call("STREAM.INFO." + config.name, {}, kTimeout)));
    } else {
      return accept(config, answer);
    }
  }
}

void JetStream::add_missing_replicas() {
  std::unique_lock lock(mutex_);
  while (!short_of_replicas_.empty()) {
    const StreamConfig config = *short_of_replicas_.begin();
    lock.unlock();
    const Result<Answer> answer = call("STREAM.UPDATE." + config.name, to_json(config, 3), kTimeout);
    if (!answer || !(answer->check() || answer->is(kNoSuchStream))) return;
    if (answer->check()) log::info("cluster: the stream {} has its third replica now", config.name);
    lock.lock();
    short_of_replicas_.erase(config);
  }
}

Result<std::vector<std::string>> JetStream::stream_names() {
  for (std::vector<std::string> names;;) {
    const Answer answer =
        WEIR_TRY(call("STREAM.NAMES", JsonObject().add("offset", names.size()).take(), kTimeout));
    WEIR_TRY(answer.check());
    const std::vector<JsonMember> page = answer.items("streams");
    for (const JsonMember& name : page) {
      if (!name.value.is(Type::Text)) return fail("JetStream's list of streams cannot be read");
      names.emplace_back(name.value.as_text());
    }
    if (page.empty() || std::ssize(names) >= answer.number("total")) return names;
  }
}

// When nats-server 2.9.10 starts, it repeats its recent purges without their bound, and so drops all that the
// stream held when each was asked for. Deleting messages one by one is safe there.
Result<std::uint64_t> JetStream::purge_below(const std::string& stream, std::uint64_t sequence) {
  const Answer state = WEIR_TRY(call("STREAM.INFO." + stream, {}, kTimeout));
  const std::uint64_t last = WEIR_TRY(state.stream_info()).last_sequence;
  if (sequence > last + 1) return fail("the stream {} ends before {}", stream, sequence);
  // A purge below 1 would take everything.
  const auto first = static_cast<std::uint64_t>(std::max<std::int64_t>(state.number("state.first_seq"), 1));
  if (sequence <= first) return sequence;
  if (const bool is_2_10_or_later = !state.get("config.compression").is_null(); is_2_10_or_later) {
    WEIR_TRY(
        WEIR_TRY(call("STREAM.PURGE." + stream, JsonObject().add("seq", sequence).take(), kTimeout)).check());
    return sequence;
  }
  const std::uint64_t end = std::min(sequence, first + kDeletesAtOnce);
  WEIR_TRY(delete_each(stream, first, end));
  return end;
}

Result<> JetStream::delete_each(const std::string& stream, std::uint64_t from, std::uint64_t to) {
  const std::string subject = api_ + "STREAM.MSG.DELETE." + stream;
  std::vector<Connection::Pending> asked;
  for (std::uint64_t sequence = from; sequence < to; ++sequence)
    asked.push_back(
        connection_.send(subject, JsonObject().add("seq", sequence).add("no_erase", true).take()));
  for (Connection::Pending& each : asked) {
    const Answer answer = WEIR_TRY(Answer::parse(each.wait(monotonic_now() + kTimeout)));
    const bool was_gone = answer.is(kNoSuchSequence) ||
                          (answer.is(kNotDeleted) && answer.text("error.description") == "no message found");
    if (!was_gone) WEIR_TRY(answer.check());
  }
  return {};
}

Result<> JetStream::erase(const std::string& stream) {
  const Answer answer = WEIR_TRY(call("STREAM.DELETE." + stream, {}, kCreateTimeout));
  return answer.is(kNoSuchStream) ? Result<>() : answer.check();
}

Micros JetStream::time_to_send(std::size_t bytes) {
  constexpr Micros kSlowestByte = 4;  // 2 Mbit/s.
  return kTimeout + kSlowestByte * static_cast<Micros>(bytes);
}

Result<JetStream::Published> JetStream::read_acknowledgement(const Reply& reply) {
  const Answer answer = WEIR_TRY(Answer::parse(reply));
  if (answer.is(kWrongLastSequence)) return Published{Published::Outcome::kUnexpected};
  if (answer.is(kStoreFailed) && answer.text("error.description").starts_with("maximum bytes"))
    return Published{Published::Outcome::kFull};
  WEIR_TRY(answer.check());
  return Published{Published::Outcome::kStored, static_cast<std::uint64_t>(answer.number("seq"))};
}

Result<JetStream::Published> JetStream::publish(const std::string& subject, std::string_view bytes,
                                                const Connection::Headers& headers) {
  return read_acknowledgement(connection_.request(subject, bytes, time_to_send(bytes.size()), headers));
}

Result<std::optional<Stored>> JetStream::get(const std::string& stream, std::string_view request) {
  const Answer answer = WEIR_TRY(call("STREAM.MSG.GET." + stream, request, kReadTimeout));
  if (answer.is(kNoSuchMessage) || answer.is(kNoSuchStream)) return std::nullopt;
  WEIR_TRY(answer.check());
  std::optional<std::string> bytes = decode_base64(answer.text("message.data"));
  if (!bytes) return fail("JetStream's message cannot be read");
  return Stored{answer.text("message.subject"), std::move(*bytes),
                static_cast<std::uint64_t>(answer.number("message.seq"))};
}

Result<std::optional<Stored>> JetStream::at(const std::string& stream, std::uint64_t sequence) {
  return get(stream, JsonObject().add("seq", sequence).take());
}

Result<std::optional<Stored>> JetStream::last(const std::string& stream, const std::string& filter) {
  return get(stream, JsonObject().add("last_by_subj", filter).take());
}

Result<std::optional<Stored>> JetStream::next_at_leader(const std::string& stream, std::uint64_t sequence,
                                                        const std::string& filter) {
  return get(stream, next_request(sequence, filter));
}

Connection::Pending JetStream::ask_next(const std::string& stream, std::uint64_t sequence,
                                        const std::string& filter) {
  return connection_.send(api_ + "DIRECT.GET." + stream, next_request(sequence, filter));
}

// A slow link is no reason to ask for a second copy. The server's refusal of a request that nobody serves
// comes after all that it had already queued for this connection.
bool JetStream::comes_after_all(const Connection::Pending& asked) {
  const Connection::Pending refusal = connection_.send("weir.nobody", {});
  for (const Instant end = monotonic_now() + time_to_send(Log::kMaxRecordBytes); monotonic_now() < end;) {
    if (refusal.comes_by(monotonic_now() + 10 * kMillisecond) || asked.comes_by(0)) break;
  }
  return asked.comes_by(0);
}

Result<std::optional<Stored>> JetStream::await_next(Connection::Pending& asked, const std::string& stream,
                                                    std::uint64_t sequence, const std::string& filter) {
  // Any replica may have been given the request, even one that is cut off, and that lasts for a while.
  const Instant now = monotonic_now();
  const Micros patience =
      now < replica_lost_at_ + kDoubtingReplicas ? kReplicaPatience / 10 : kReplicaPatience;
  if (replicas_ > 1 && is_core_ && !asked.comes_by(now + patience) && !comes_after_all(asked)) {
    if (patience == kReplicaPatience) replica_lost_at_ = now;
    return next_at_leader(stream, sequence, filter);
  }
  Reply reply = asked.wait(now + time_to_send(Log::kMaxRecordBytes));
  switch (reply.status) {
    case Reply::Status::kAnswered:
      return Stored{std::move(reply.subject), std::move(reply.bytes), reply.sequence};
    case Reply::Status::kNotFound: return std::nullopt;
    case Reply::Status::kNobodyListens: return next_at_leader(stream, sequence, filter);
    case Reply::Status::kFailed: break;
  }
  return fail("{}", reply.bytes);
}

}  // namespace weir::mesh
