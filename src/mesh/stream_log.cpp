#include "mesh/stream_log.h"

#include <algorithm>
#include <cctype>

namespace weir::mesh {
namespace {

constexpr std::string_view kStreamPrefix = "weir~";
constexpr std::size_t kMaxNameBytes = 200;
constexpr Micros kAppendPatience = 3 * kSecond, kUsualAnswer = 50 * kMillisecond;
constexpr std::chrono::milliseconds kPause(100);

using Outcome = JetStream::Published::Outcome;

std::string replaced(std::string text, char from, char to) {
  std::ranges::replace(text, from, to);
  return text;
}

// The log's name is one token of its subjects, so that "a" and "a.b" do not overlap. The site is in them too,
// since leaf links carry subjects from one JetStream domain to another.
class StreamLog final : public Log {
 public:
  StreamLog(const LogAddress& address, std::function<Result<JetStream*>()> reach)
      : name_(address.name),
        stream_(std::string(kStreamPrefix) + replaced(address.name, '.', '~')),
        prefix_(fmt::format("weir.log.{}~{}.", address.site, replaced(address.name, '.', '~'))),
        reach_(std::move(reach)) {}

  Result<> create(std::uint64_t max_bytes) override {
    JetStream* jetstream = WEIR_TRY(reach());
    const StreamInfo info = WEIR_TRY(
        jetstream->ensure({.name = stream_,
                           .subjects = prefix_ + '>',
                           .max_bytes = max_bytes == 0 ? -1 : static_cast<std::int64_t>(max_bytes)}));
    if (info.last_sequence > 0) return {};
    // Some servers ignore the first of these when it is 0.
    const Connection::Headers only_first = {{kExpectLast, "0"}, {"Nats-Expected-Last-Subject-Sequence", "0"}};
    for (const Instant deadline = monotonic_now() + kSecond;; std::this_thread::sleep_for(kPause / 5)) {
      const auto seeded = jetstream->publish(prefix_ + "seed", {}, only_first);
      if (seeded) return {};
      if (monotonic_now() > deadline) return Failure(seeded.error());
    }
  }

  Result<std::uint64_t> last_sequence() override {
    const std::optional<StreamInfo> info = WEIR_TRY(WEIR_TRY(reach())->info(stream_));
    return info ? info->last_sequence : 0;
  }

  Result<std::optional<Record>> last(std::string_view name_filter) override {
    JetStream* jetstream = WEIR_TRY(reach());
    const std::string filter = WEIR_TRY(subject_of(name_filter, true));
    return to_record(WEIR_TRY(jetstream->last(stream_, filter)));
  }

  Result<std::optional<Record>> next(std::uint64_t sequence, std::string_view name_filter) override {
    std::vector<Record> records = WEIR_TRY(read(sequence, 1, name_filter));
    return records.empty() ? std::nullopt : std::optional(std::move(records.front()));
  }

  Result<std::vector<Record>> read(std::uint64_t from, std::size_t count,
                                   std::string_view name_filter) override {
    JetStream* jetstream = WEIR_TRY(reach());
    const std::string filter = WEIR_TRY(subject_of(name_filter, true));
    std::vector<Connection::Pending> asked;
    for (std::size_t i = 0; i < count; ++i) asked.push_back(jetstream->ask_next(stream_, from + i, filter));
    std::vector<Record> records;
    // A server says nothing at all to a direct get from a stream that does not exist.
    if (count > 0 && !has_answered_ && !asked.front().comes_by(monotonic_now() + kUsualAnswer)) {
      if (const auto info = jetstream->info(stream_); info && !*info) return records;
    }
    for (std::size_t i = 0; i < count; ++i) {
      if (!records.empty() && records.back().sequence >= from + i) continue;
      auto record = jetstream->await_next(asked[i], stream_, from + i, filter)
                        .and_then(std::bind_front(&StreamLog::to_record, this));
      has_answered_ = record.has_value();
      if (!record && records.empty()) return Failure(record.error());
      if (!record || !*record) break;
      records.push_back(std::move(**record));
    }
    return records;
  }

  // One at a time: a record sent ahead would be accepted after a rival's that took its predecessor's place.
  Result<Appended> append(std::uint64_t last, std::span<const Record> records) override {
    if (last == 0) return fail("a record must follow the seed of the log '{}'", name_);
    for (const Record& record : records) {
      const Appended appended = WEIR_TRY(append_one(last++, record));
      if (appended != Appended::kDone) return appended;
    }
    return Appended::kDone;
  }

  Result<std::optional<std::uint64_t>> add(const Record& record) override {
    JetStream* jetstream = WEIR_TRY(reach());
    const std::string subject = WEIR_TRY(subject_of(record));
    const JetStream::Published published = WEIR_TRY(jetstream->publish(subject, record.bytes));
    return published.outcome == Outcome::kStored ? std::optional(published.sequence) : std::nullopt;
  }

  Result<std::uint64_t> purge_below(std::uint64_t sequence) override {
    return WEIR_TRY(reach())->purge_below(stream_, sequence);
  }
  Result<> erase() override { return WEIR_TRY(reach())->erase(stream_); }

 private:
  static constexpr const char* kExpectLast = "Nats-Expected-Last-Sequence";

  Result<JetStream*> reach() const {
    if (!is_name(name_)) return fail("'{}' cannot be the name of a log", name_);
    return reach_();
  }

  Result<std::string> subject_of(std::string_view name, bool filter) const {
    if (filter && name.empty()) name = ">";
    if (!is_name(name, filter)) return fail("'{}' cannot be the name of a record", name);
    return prefix_ + std::string(name);
  }
  Result<std::string> subject_of(const Record& record) const {
    if (record.bytes.size() > kMaxRecordBytes)
      return fail("a record has more than {} bytes", kMaxRecordBytes);
    return subject_of(record.name, false);
  }

  Result<std::optional<Record>> to_record(std::optional<Stored> stored) const {
    if (!stored) return std::nullopt;
    if (!stored->subject.starts_with(prefix_)) return fail("the log '{}' holds a record of another", name_);
    return Record{stored->subject.substr(prefix_.size()), std::move(stored->bytes), stored->sequence};
  }

  Result<Appended> append_one(std::uint64_t last, const Record& record) {
    const std::string subject = WEIR_TRY(subject_of(record));
    for (const Instant deadline = monotonic_now() + kAppendPatience;; std::this_thread::sleep_for(kPause)) {
      JetStream* jetstream = WEIR_TRY(reach());
      const auto published = jetstream->publish(subject, record.bytes, {{kExpectLast, std::to_string(last)}});
      if (published && published->outcome == Outcome::kStored) return Appended::kDone;
      if (!published) {
        // Sending it again is safe, and the refusal of a second copy leads to the reading below.
        if (monotonic_now() <= deadline) continue;
        if (const auto info = jetstream->info(stream_); info && !*info) return Appended::kFenced;
        return Failure(published.error());
      }
      const std::optional<Stored> there = WEIR_TRY(jetstream->at(stream_, last + 1));
      if (there && there->subject == subject && there->bytes == record.bytes) return Appended::kDone;
      return !there && published->outcome == Outcome::kFull ? Appended::kFull : Appended::kFenced;
    }
  }

  std::string name_;
  std::string stream_;
  std::string prefix_;
  std::function<Result<JetStream*>()> reach_;
  std::atomic<bool> has_answered_ = false;
};

}  // namespace

bool is_name(std::string_view text, bool filter) {
  if (text.size() > kMaxNameBytes) return false;
  for (std::size_t start = 0;;) {
    const std::size_t end = std::min(text.find('.', start), text.size());
    const std::string_view token = text.substr(start, end - start);
    const bool wildcard = filter && (token == "*" || (token == ">" && end == text.size()));
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
    if (token.empty() || !(wildcard || std::ranges::all_of(token, is_plain))) return false;
    if (end == text.size()) return true;
    start = end + 1;
  }
}

std::unique_ptr<Log> make_log(const LogAddress& address, std::function<Result<JetStream*>()> reach) {
  return std::make_unique<StreamLog>(address, std::move(reach));
}

Result<std::vector<std::string>> list_logs(JetStream& jetstream) {
  std::vector<std::string> names;
  for (const std::string& stream : WEIR_TRY(jetstream.stream_names())) {
    if (stream.starts_with(kStreamPrefix))
      names.push_back(replaced(stream.substr(kStreamPrefix.size()), '~', '.'));
  }
  return names;
}

}  // namespace weir::mesh
