#include "mesh/exchange/inbox.h"

#include <algorithm>

#include "base/check.h"
#include "base/log.h"

namespace weir::mesh {
namespace {

using store::Change;

constexpr std::uint64_t kLogBytes = 64 << 20, kReadAtOnce = 16;
// A bell may be lost, and so may the log.
constexpr Micros kPollInterval = 2 * kSecond, kCheckInterval = 20 * kSecond;
constexpr Micros kPurgeInterval = kSecond, kRetryInterval = 200 * kMillisecond;
const std::string kMetaSpace = "cluster.meta", kCursorKey = "inbox";
const std::string kSeenSpace = "cluster.seen", kPieceSpace = "cluster.pieces";

std::string pieces_prefix(std::string_view sender, Timestamp run) {
  return fmt::format("{} {}", sender, store::ordered_key(static_cast<std::uint64_t>(run)));
}

void raise_to(std::atomic<std::uint64_t>& value, std::uint64_t least) {
  for (std::uint64_t seen = value; seen < least && !value.compare_exchange_weak(seen, least);) continue;
}

}  // namespace

Inbox::Inbox(Network& network, broker::LocalBroker& broker)
    : network_(network), broker_(broker), log_(network.log(log_of(network.self()))) {}

Result<> Inbox::start() {
  cursor_ = std::strtoull(WEIR_TRY(broker_.read(kMetaSpace, kCursorKey)).value_or("").c_str(), nullptr, 10);
  for (const store::KeyValue& record : WEIR_TRY(broker_.scan({kSeenSpace})))
    seen_[record.key] = Seen::from_stored(record.value);
  for (const store::KeyValue& record : WEIR_TRY(broker_.scan({kPieceSpace}))) {
    std::string never_complete;
    if (const auto piece = Piece::read(record.value)) assembly_.add(*piece, never_complete);
  }
  const Member& self = network_.self();
  loose_ = network_.listen(self.site, loose_subject(self), std::bind_front(&Inbox::on_loose, this));
  bell_ = network_.listen(self.site, bell_subject(self), std::bind_front(&Inbox::on_bell, this));
  worker_.start("weir-inbox", [this] { return step(); });
  return {};
}

std::uint64_t Inbox::received_from(const std::string& node) const {
  const std::lock_guard lock(mutex_);
  const auto found = received_.find(node);
  return found == received_.end() ? 0 : found->second;
}

void Inbox::on_loose(std::string_view encoded) {
  const std::optional<Piece> piece = Piece::read(encoded);
  if (!piece) return log::warning("cluster: ignored messages in a form that this version cannot read");
  if (piece->is_whole()) return deliver(piece->sender, piece->bytes, {}, nullptr);
  loose_assembly_.drop_earlier_runs(*piece);
  if (std::string parcel; loose_assembly_.add(*piece, parcel) == Assembly::Outcome::kComplete)
    deliver(piece->sender, parcel, {}, nullptr);
}

void Inbox::on_bell(std::string_view bytes) {
  raise_to(rung_, ByteReader(bytes).varint());
  worker_.wake();
}

Micros Inbox::step() {
  // Senders wait, once the log is full.
  if (broker_.congested(nullptr) && open_) return 10 * kMillisecond;
  // The check needs a leader, and reading does not.
  if (!check_log()) next_check_ = monotonic_now() + (open_ ? kPollInterval : 0);
  if (!open_) return kRetryInterval;
  const Result<bool> more = read_more();
  if (!more) {
    next_check_ = std::min(next_check_, monotonic_now() + kPollInterval);
    return kRetryInterval;
  }
  const Instant now = monotonic_now();
  if (cursor_ > purged_below_ && (now >= next_purge_ || unpurged_bytes_ > kLogBytes / 8)) {
    const auto purged = broker_.sync().and_then([this] { return log_->purge_below(cursor_); });
    purged_below_ = purged.value_or(purged_below_);
    unpurged_bytes_ = 0;
    next_purge_ = purged && *purged < cursor_ ? now : now + kPurgeInterval;
    if (next_purge_ == now) return 0;
  }
  if (*more) return pause_ = 0;
  // The nearest replica may be a moment behind the leader.
  if (rung_ > cursor_) return pause_ = std::clamp(2 * pause_, kMillisecond / 2, kRetryInterval);
  return next_poll_ - now;
}

Result<> Inbox::check_log() {
  if (monotonic_now() < next_check_) return {};
  std::uint64_t rung_before = rung_;
  const std::uint64_t last = WEIR_TRY(log_->last_sequence());
  if (last < cursor_) {
    log::error("cluster: NATS has lost this node's inbox, or its end; messages that were in it are lost");
    cursor_ = purged_below_ = 0;
    WEIR_TRY(broker_.commit({.changes = {Change::erase(kMetaSpace, kCursorKey)}}));
    WEIR_TRY(broker_.sync());
  }
  // This also asks for a replica that could not be had when the log was made.
  if (last == 0 || !open_) WEIR_TRY(log_->create(kLogBytes));
  // A lost log takes its bells with it, but one that has rung meanwhile may be newer than `last`.
  if (!rung_.compare_exchange_strong(rung_before, last)) raise_to(rung_, last);
  open_ = true;
  next_check_ = monotonic_now() + kCheckInterval;
  return {};
}

Result<bool> Inbox::read_more() {
  const std::uint64_t rung = rung_;
  if (rung <= cursor_ && monotonic_now() < next_poll_) return false;
  const std::uint64_t count = rung > cursor_ ? std::min(rung - cursor_, kReadAtOnce) : 1;
  const std::vector<Record> records = WEIR_TRY(log_->read(cursor_ + 1, count, ">"));
  for (const Record& record : records) take(record);
  // What no bell announced may be followed by more.
  next_poll_ = cursor_ > rung && !records.empty() ? 0 : monotonic_now() + kPollInterval;
  return !records.empty();
}

// The pieces of a large parcel wait on this node's disk, so that they cannot fill the log between them.
void Inbox::take(const Record& record) {
  cursor_ = record.sequence;
  unpurged_bytes_ += record.bytes.size();
  broker::Commit commit{.changes = {Change::put(kMetaSpace, kCursorKey, std::to_string(cursor_))}};
  const std::optional<Piece> piece = Piece::read(record.bytes);
  if (!piece) {
    if (record.name != "seed")
      log::error("cluster: ignored messages in a form that this version cannot read");
    return deliver({}, {}, std::move(commit), nullptr);
  }
  for (const Timestamp run : assembly_.drop_earlier_runs(*piece))
    commit.changes.push_back(Change::erase_prefix(kPieceSpace, pieces_prefix(piece->sender, run)));
  std::string parcel;
  if (!piece->is_whole()) {
    using enum Assembly::Outcome;
    const Assembly::Outcome outcome = assembly_.add(*piece, parcel);
    const std::string prefix = pieces_prefix(piece->sender, piece->run);
    if (outcome == kBegun || outcome == kComplete)
      commit.changes.push_back(Change::erase_prefix(kPieceSpace, prefix));
    if (outcome == kBegun || outcome == kContinued)
      commit.changes.push_back(
          Change::put(kPieceSpace, prefix + store::ordered_key(piece->offset), record.bytes));
  }
  deliver(piece->sender, piece->is_whole() ? piece->bytes : parcel, std::move(commit),
          &seen_[std::string(piece->sender)]);
}

void Inbox::deliver(std::string_view sender, std::string_view parcel, broker::Commit commit, Seen* seen) {
  const std::optional<std::vector<Carried>> all = open_parcel(parcel);
  if (!all) log::error("cluster: ignored damaged messages from node '{}'", sender);
  for (const Carried& carried : all ? std::span(*all) : std::span<const Carried>()) {
    if (seen != nullptr && !seen->is_new(carried)) continue;
    broker::Message& message = commit.messages.emplace_back(carried.message);
    if (message.origin.empty()) message.origin = sender;
    commit.forwarded.push_back(carried.forwarded);
  }
  if (!commit.messages.empty()) {
    if (seen != nullptr)
      commit.changes.push_back(Change::put(kSeenSpace, std::string(sender), seen->stored()));
    const std::lock_guard lock(mutex_);
    received_[std::string(sender)] += commit.messages.size();
  }
  const std::vector<Change> changes = commit.changes;
  if (const Result<> done = broker_.commit(std::move(commit)); !done) {
    log::error("cluster: ignored messages from node '{}': {}", sender, done.error().message);
    WEIR_CHECK(broker_.commit({.changes = changes}).has_value());
  }
}

}  // namespace weir::mesh
