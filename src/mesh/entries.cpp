#include "mesh/entries.h"

#include <bit>
#include <cinttypes>
#include <random>

#include "base/check.h"
#include "base/log.h"
#include "mesh/stream_log.h"

namespace weir::mesh {
namespace {

using store::Change;

const std::string kStream = "weir_entries", kSubjects = "weir.entry.>";
const std::string kSpace = "cluster.entries", kUnsentSpace = "cluster.unsent", kMetaSpace = "cluster.meta";
constexpr std::size_t kAtOnce = 32;

std::string position_bytes(std::uint64_t stream, std::uint64_t sequence) {
  std::string bytes;
  ByteWriter out(bytes);
  out.varint(stream);
  out.varint(sequence);
  return bytes;
}

}  // namespace

Entries::Entries(std::string node, broker::LocalBroker& broker, std::function<void()> changed)
    : node_(std::move(node)), broker_(broker), changed_(std::move(changed)) {}

std::string Entries::encode(const Key& key, const Versioned& entry) {
  std::string bytes;
  ByteWriter out(bytes);
  out.varint(kProtocol);
  out.text(key.first);
  out.text(key.second);
  out.varint(entry.version);
  out.text(entry.value);
  return bytes;
}

Result<> Entries::load() {
  for (const store::KeyValue& record : WEIR_TRY(broker_.scan({kSpace}))) {
    ByteReader in(record.value);
    const bool known = in.varint() == kProtocol;
    Key key{std::string(in.text()), {}};
    key.second = in.text();
    entries_[key] = {in.varint(), std::string(in.text())};
    if (!known || !in.ok()) return fail("the store has a cluster entry that this version cannot read");
  }
  for (const store::KeyValue& record : WEIR_TRY(broker_.scan({kUnsentSpace}))) {
    if (entries_.contains({record.key, node_})) unsent_.insert(record.key);
  }
  const std::string position = WEIR_TRY(broker_.read(kMetaSpace, "position")).value_or("");
  ByteReader in(position);
  stream_ = in.varint();
  renewed_at_ = newest_ = cursor_ = in.varint();
  return {};
}

// Under the lock, so that the store gets changes in the order that they were made.
void Entries::save(std::vector<Change> changes) {
  WEIR_CHECK(broker_.commit({.changes = std::move(changes)}).has_value());
}

void Entries::save_position() {
  save({Change::put(kMetaSpace, "position", position_bytes(stream_, cursor_))});
}

void Entries::put(const std::string& key, std::string value) {
  if (!is_name(key) || value.size() > Log::kMaxRecordBytes)
    return log::error("cluster: cannot share '{}': its name is invalid, or it is too large", key);
  {
    const std::lock_guard lock(mutex_);
    const Key mine{key, node_};
    if (value.empty() && !entries_.contains(mine)) return;
    Versioned& entry = entries_[mine];
    if (entry.value == value) return;
    // The clock keeps versions rising when a node has lost its data folder.
    entry = {std::max<std::uint64_t>(entry.version + 1, wall_now()), std::move(value)};
    unsent_.insert(key);
    save({Change::put(kSpace, key + ' ' + node_, encode(mine, entry)), Change::put(kUnsentSpace, key, {})});
  }
  changed_();
}

std::vector<Entry> Entries::list(std::string_view key_prefix) const {
  const std::lock_guard lock(mutex_);
  std::vector<Entry> found;
  for (auto each = entries_.lower_bound({std::string(key_prefix), {}});
       each != entries_.end() && each->first.first.starts_with(key_prefix); ++each) {
    if (!each->second.value.empty())
      found.push_back({each->first.second, each->first.first, each->second.value});
  }
  return found;
}

bool Entries::has_unsent() const {
  const std::lock_guard lock(mutex_);
  return !unsent_.empty();
}

bool Entries::await_sent(Instant deadline) {
  std::unique_lock lock(mutex_);
  return sent_.wait_for(lock, std::chrono::microseconds(deadline - monotonic_now()),
                        [this] { return unsent_.empty(); });
}

bool Entries::merge(std::string_view bytes, bool fetched) {
  ByteReader in(bytes);
  const bool known = in.varint() == kProtocol;
  Key key{std::string(in.text()), {}};
  key.second = in.text();
  Versioned heard{in.varint(), std::string(in.text())};
  if (!known || !in.ok() || !is_name(key.first) || !is_name(key.second)) return false;
  Versioned& held = entries_[key];
  // A write that had timed out may have landed after a later one.
  if (fetched && key.second == node_ && heard.version < held.version) unsent_.insert(key.first);
  if (heard.version <= held.version) return false;
  if (key.second == node_ && unsent_.contains(key.first)) {
    // It was written under a clock that ran ahead, and what this node says now is still the later.
    held.version = heard.version + 1;
  } else {
    held = std::move(heard);
  }
  save({Change::put(kSpace, key.first + ' ' + key.second, encode(key, held))});
  return true;
}

void Entries::pass(std::uint64_t sequence) {
  newest_ = std::max(newest_, sequence);
  ahead_.insert(sequence);
  while (!ahead_.empty() && *ahead_.begin() <= cursor_ + 1)
    cursor_ = std::max(cursor_, ahead_.extract(ahead_.begin()).value());
  save_position();
}

bool Entries::on_announcement(std::string_view bytes) {
  ByteReader in(bytes);
  const std::uint64_t stream = in.varint(), sequence = in.varint();
  const std::string_view entry = in.text();
  std::unique_lock lock(mutex_);
  if (!in.ok() || stream != stream_) return false;
  const bool changed = merge(entry, false);
  pass(sequence);
  const bool behind = cursor_ < newest_;
  lock.unlock();
  if (changed) changed_();
  return behind;
}

bool Entries::on_sequence_heard(std::uint64_t stream, std::uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  if (stream == stream_) newest_ = std::max(newest_, sequence);
  other_stream_heard_ |= stream != stream_ && stream != 0;
  return cursor_ < newest_ || other_stream_heard_;
}

std::pair<std::uint64_t, std::uint64_t> Entries::position() const {
  const std::lock_guard lock(mutex_);
  return {stream_, cursor_};
}

void Entries::send_all_again() {
  for (const auto& [key, entry] : entries_) {
    if (key.second == node_ && unsent_.insert(key.first).second)
      save({Change::put(kUnsentSpace, key.first, {})});
  }
  renewed_at_ = cursor_;
}

// NATS keeps a note of every replaced message since the oldest that it holds, so none may grow too old.
void Entries::renew_if_due() {
  const std::lock_guard lock(mutex_);
  const std::uint64_t period = std::bit_ceil(std::max<std::uint64_t>(32'768, 8 * entries_.size()));
  if (cursor_ / period != renewed_at_ / period) send_all_again();
}

Result<std::uint64_t> Entries::attach(JetStream& core) {
  const std::uint64_t cursor_before = position().second;
  const StreamInfo info = WEIR_TRY(core.ensure(
      {.name = kStream,
       .subjects = kSubjects,
       .description = fmt::format("Weir protocol {} cluster {}", kProtocol, std::random_device()() | 1),
       .max_per_subject = 1}));
  std::uint64_t protocol = 0, stream = 0;
  // NOLINTNEXTLINE(cert-err34-c): what cannot be read stays 0, which is no protocol.
  std::sscanf(info.description.c_str(), "Weir protocol %" SCNu64 " cluster %" SCNu64, &protocol, &stream);
  if (protocol != kProtocol) return protocol;
  const std::lock_guard lock(mutex_);
  other_stream_heard_ = false;
  if (stream != stream_ || info.last_sequence < cursor_before) {
    // NATS is new, or has lost data.
    stream_ = stream;
    cursor_ = newest_ = 0;
    ahead_.clear();
    send_all_again();
    save_position();
  }
  newest_ = std::max(cursor_, info.last_sequence);
  return protocol;
}

Result<> Entries::exchange(JetStream& core) {
  const Result<> fetched = fetch(core);
  renew_if_due();
  while (has_unsent()) WEIR_TRY(send(core));
  const std::lock_guard lock(mutex_);
  if (other_stream_heard_) return fail("another node follows another stream of entries");
  return fetched;
}

// The gap is cut into lanes, which are walked side by side, since a round trip may be long.
Result<> Entries::fetch(JetStream& core) {
  struct Lane {
    std::uint64_t next, last;
  };
  std::unique_lock lock(mutex_);
  const std::uint64_t first = cursor_ + 1, last = newest_;
  lock.unlock();
  if (first > last) return {};
  std::vector<Lane> lanes;
  const std::uint64_t width = (last - first) / kAtOnce + 1;
  for (std::uint64_t start = first; start <= last; start += width)
    lanes.push_back({start, std::min(start + width - 1, last)});
  while (!lanes.empty()) {
    std::vector<Connection::Pending> asked;
    for (const Lane& lane : lanes) asked.push_back(core.ask_next(kStream, lane.next, kSubjects));
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      std::optional<Stored> stored = WEIR_TRY(core.await_next(asked[i], kStream, lanes[i].next, kSubjects));
      // A stream's last message is always there, so that replica is behind.
      if (!stored) stored = WEIR_TRY(core.next_at_leader(kStream, lanes[i].next, kSubjects));
      if (!stored) return fail("the stream of entries ends early");
      lanes[i].next = std::max(lanes[i].next, stored->sequence) + 1;
      lock.lock();
      const bool changed = merge(stored->bytes, true);
      lock.unlock();
      if (changed) changed_();
    }
    std::erase_if(lanes, [](const Lane& lane) { return lane.next > lane.last; });
  }
  lock.lock();
  cursor_ = std::max(cursor_, last);
  pass(last);
  return {};
}

Result<> Entries::send(JetStream& core) {
  struct Write {
    std::string key;
    std::uint64_t version;
    std::string bytes;
  };
  std::vector<Write> writes;
  std::size_t bytes = 0;
  std::unique_lock lock(mutex_);
  for (const std::string& key : unsent_) {
    const auto& [mine, entry] = *entries_.find({key, node_});
    bytes += writes.emplace_back(key, entry.version, encode(mine, entry)).bytes.size();
    if (writes.size() == 8 * kAtOnce || bytes > Log::kMaxRecordBytes) break;
  }
  lock.unlock();
  std::vector<Connection::Pending> asked;
  for (const Write& write : writes)
    asked.push_back(core.connection().send(fmt::format("weir.entry.{}.{}", node_, write.key), write.bytes));
  for (std::size_t i = 0; i < writes.size(); ++i) {
    const Write& write = writes[i];
    const JetStream::Published published = WEIR_TRY(
        JetStream::read_acknowledgement(asked[i].wait(monotonic_now() + JetStream::time_to_send(bytes))));
    if (published.sequence == 0) return fail("the stream of entries refuses more");
    std::string announcement = position_bytes(position().first, published.sequence);
    ByteWriter(announcement).text(write.bytes);
    core.connection().publish(kAnnouncements, announcement);
    const std::lock_guard noting(mutex_);
    pass(published.sequence);
    if (entries_.at({write.key, node_}).version != write.version) continue;
    unsent_.erase(write.key);
    save({Change::erase(kUnsentSpace, write.key)});
    if (unsent_.empty()) sent_.notify_all();
  }
  return {};
}

}  // namespace weir::mesh
