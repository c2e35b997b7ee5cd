#include "cluster/log_reader.h"

#include "base/log.h"

namespace weir::cluster {
namespace {

constexpr std::size_t kWindowObjects = 32, kWindowBytes = std::size_t{8} << 20;
constexpr std::size_t kMaxPromises = 4096;
constexpr Micros kReportPeriod = 2 * kSecond;
// While the writer has not answered: it may be starting, or a signal may have been lost.
constexpr Micros kEagerReportPeriod = 200 * kMillisecond;
constexpr Micros kSilence = 2 * kReportPeriod + kSecond;
constexpr Micros kRetryDelay = 200 * kMillisecond;
constexpr std::uint8_t kHasFed = 1, kHasEpoch = 2;

}  // namespace

void write(ByteWriter& out, const Cursor& cursor) {
  out.text(cursor.log);
  out.fixed(cursor.after);
  out.fixed(cursor.chunks);
  out.fixed<std::uint8_t>(kHasEpoch | (cursor.has_fed ? kHasFed : 0));
  out.fixed(cursor.epoch);
}

void read(ByteReader& in, Cursor& cursor) {
  cursor = {std::string(in.text()), in.fixed<std::uint64_t>(), in.fixed<std::uint32_t>()};
  const auto flags = in.fixed<std::uint8_t>();
  cursor.has_fed = (flags & kHasFed) != 0;
  if ((flags & kHasEpoch) != 0) cursor.epoch = in.fixed<Timestamp>();
}

LogReader::LogReader(Context& context, InputRef input, Cursor start, mesh::Worker& worker)
    : input(std::move(input)),
      cursor(std::move(start)),
      context_(context),
      worker_(worker),
      log_(context.network.log(this->input.log)),
      fetched_(cursor.after),
      last_(cursor.after),
      fetched_epoch_(cursor.epoch),
      looked_(wall_now()) {  // NATS leaves a question about a log that is being made unanswered.
  listening_ = context.network.listen(this->input.log.site, manifest_subject(this->input.log),
                                      [this](std::string_view bytes) { on_manifest(bytes); });
}

void LogReader::update(const InputRef& latest) {
  if (latest.state != input.state) {
    looked_since_silent_ = has_heard_ = false;
    looked_ = kLongAgo;
  }
  input = latest;
}

void LogReader::on_manifest(std::string_view bytes) {
  Result<Manifest> manifest = decode<Manifest>(bytes);
  if (!manifest || manifest->version != kFormatVersion) return;
  {
    const std::lock_guard lock(mutex_);
    manifest_ = std::move(*manifest);
  }
  worker_.wake();
}

void LogReader::read_manifest(Timestamp now) {
  std::optional<Manifest> manifest;
  {
    const std::lock_guard lock(mutex_);
    manifest.swap(manifest_);
  }
  if (manifest) {
    // A new owner does not know what this reader is waiting for.
    if (std::exchange(input.host, manifest->node) != manifest->node || !has_heard_) reported_want_ = kNever;
    has_heard_ = true;
    heard_ = now;
    go_back_if_cut(manifest->epoch);
    last_ = std::max(last_, manifest->last);
    if (!ahead_.empty() && (ahead_.back().last == manifest->last || ahead_.size() >= kMaxPromises))
      ahead_.pop_back();
    ahead_.push_back(std::move(*manifest));
  }
}

bool LogReader::go_back_if_cut(const Epoch& epoch) {
  const std::uint64_t kept = epoch.surviving(fetched_, fetched_epoch_);
  if (kept == fetched_) return false;
  log::error("NATS has lost {} after record {}; what had not been read of it is missed", input.log.name,
             kept);
  if (kept <= cursor.after) cursor = {cursor.log, kept, 0, cursor.has_fed};
  cursor.epoch = fetched_epoch_ = epoch.began;
  last_ = fetched_ = cursor.after;
  window_.clear();
  window_bytes_ = 0;
  ahead_.clear();
  return true;
}

bool LogReader::is_out_of_reach() const {
  return !input.log.site.empty() && input.state == mesh::Member::State::kUnreachable;
}

void LogReader::fetch(Timestamp now) {
  if (!is_out_of_reach() && !successor && (now >= retry_at_ || retry_at_ > now + kRetryDelay)) {
    const Result<> fetched =
        (is_behind() ? Result<>{} : look_at_log(now)).and_then([this] { return fill_window(); });
    trouble = fetched ? "" : fetched.error().message;
    if (!fetched) retry_at_ = wall_now() + kRetryDelay;
    if (!fetched) appetite_.note_failure();
  }
  finish_objects();
}

// A log may outlast its writer, and then only NATS knows how far it goes.
Result<> LogReader::look_at_log(Timestamp now) {
  const bool newly_silent = input.state != mesh::Member::State::kUp && !looked_since_silent_;
  if (!newly_silent && (now - heard_ < kSilence || now - looked_ < kReportPeriod)) return {};
  looked_ = now;
  // The first question is the quicker to fail while NATS chooses a leader.
  const std::uint64_t end = WEIR_TRY(log_->last_sequence());
  times_missing_ = end == 0 ? times_missing_ + 1 : 0;
  if (end > last_) {
    if (const std::optional<mesh::Record> last = WEIR_TRY(log_->last(kObjects)))
      last_ = std::max(last_, last->sequence);
  }
  looked_since_silent_ = input.state != mesh::Member::State::kUp;
  return {};
}

Result<> LogReader::fill_window() {
  const auto has_room = [this] {
    return fetched_ < last_ && window_.size() < kWindowObjects && window_bytes_ < kWindowBytes;
  };
  while (has_room() && fetched_ > 0) {
    const ObjectPtr object = context_.cache.after(input.log.name, fetched_);
    if (!object || object->epoch.began < fetched_epoch_) break;
    add_to_window(object);
  }
  // Asking only once half is free makes each round trip worth its time.
  if (!has_room() || window_.size() > kWindowObjects / 2) return {};
  const std::size_t count = std::min<std::uint64_t>(
      {last_ - fetched_, kWindowObjects - window_.size(), appetite_.count(kWindowBytes - window_bytes_)});
  const Instant began = monotonic_now();
  const std::vector<mesh::Record> records = WEIR_TRY(log_->read(fetched_ + 1, count, kObjects));
  // A replica may be a moment behind its leader.
  misses_ = records.empty() ? std::min(misses_ + 1, 8) : 0;
  if (records.empty()) retry_at_ = wall_now() + (kMillisecond << misses_);
  std::size_t objects = 0, stored = 0, unpacked = 0;
  for (const mesh::Record& record : records) {
    if (record.sequence <= fetched_ || !has_room()) continue;
    ObjectPtr object = WEIR_TRY(read_object(*log_, record));
    if (go_back_if_cut(object->epoch)) {
      last_ = record.sequence;
      return {};
    }
    if (object->previous != fetched_ && fetched_ > cursor.after)
      return {};  // Answered by replicas that differ.
    if (object->previous != fetched_ && fetched_ != 0) {
      log::error("records {} to {} of {} were purged while their reader here was away or stuck", fetched_ + 1,
                 object->previous, input.log.name);
      cursor.chunks = 0;
    }
    if (window_.empty() && cursor.after != object->previous) {
      cursor.after = object->previous;
      cursor.epoch = std::max(cursor.epoch, object->epoch.began);
    }
    ++objects;
    stored += record.bytes.size();
    unpacked += object->bytes();
    context_.cache.add(input.log.name, object);
    add_to_window(std::move(object));
  }
  if (objects > 0) appetite_.note(objects, stored, unpacked, monotonic_now() - began);
  return {};
}

void LogReader::add_to_window(ObjectPtr object) {
  fetched_ = object->sequence;
  fetched_epoch_ = std::max(fetched_epoch_, object->epoch.began);
  window_bytes_ += object->bytes();
  window_.push_back(std::move(object));
}

const Chunk* LogReader::front() const {
  return window_.empty() ? nullptr : &window_.front()->chunks[cursor.chunks];
}

void LogReader::pop() {
  bytes_read += front()->bytes.size();
  ++cursor.chunks;
  cursor.epoch = std::max(cursor.epoch, window_.front()->epoch.began);
  finish_objects();
}

void LogReader::finish_objects() {
  for (; !window_.empty() && cursor.chunks >= window_.front()->chunks.size(); window_.pop_front()) {
    const Object& object = *window_.front();
    if (!object.successor.empty() && !object.successor.front().hosts.empty()) {
      successor = object.successor.front();
      before_seal = cursor;
    }
    cursor.after = object.sequence;
    cursor.epoch = std::max(cursor.epoch, object.epoch.began);
    cursor.chunks = 0;
    window_bytes_ -= object.bytes();
    note(object.progress);
  }
  for (; !ahead_.empty() && ahead_.front().last <= cursor.after; ahead_.pop_front())
    note(ahead_.front().progress);
}

void LogReader::note(Progress latest) {
  progress.frontier = std::max(progress.frontier, latest.frontier);
  if (latest.watermark <= progress.watermark) return;
  progress.watermark = latest.watermark;
  if (promised.size() >= kMaxPromises) promised.pop_back();
  promised.push_back(progress);
}

Timestamp LogReader::report(const std::string& reader, const Cursor& done_with, Timestamp wanted,
                            Timestamp now) {
  if (successor) return kNever;
  if (wanted <= progress.frontier || is_behind()) wanted = kNever;
  const bool is_up = input.state == mesh::Member::State::kUp;
  const bool is_overdue = is_up && (!has_heard_ || wanted < now - kEagerReportPeriod);
  const Micros period = is_overdue ? kEagerReportPeriod : kReportPeriod;
  if (reported_want_ <= progress.frontier) reported_want_ = kNever;
  const bool periodic = now - reported_ >= period || now < reported_;
  if (periodic || wanted < reported_want_) {
    const Report report{
        kFormatVersion,     reader, done_with.after, wanted, periodic && now - heard_ >= period,
        {{done_with.epoch}}};
    context_.network.signal(input.log.site, report_subject(input.log), encode(report));
    reported_want_ = wanted;
    if (periodic) reported_ = now;
  }
  Timestamp next = reported_ + period;
  if (is_up && !is_overdue) next = std::min(next, wanted + kEagerReportPeriod + 1);
  const bool has_to_look = !is_up && !looked_since_silent_;
  if (window_.empty() && (is_behind() || has_to_look) && !is_out_of_reach()) next = std::min(next, retry_at_);
  return next;
}

}  // namespace weir::cluster
