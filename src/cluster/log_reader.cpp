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

}  // namespace

LogReader::LogReader(Context& context, InputRef input, Cursor start, Worker& worker)
    : input(std::move(input)),
      cursor(std::move(start)),
      context_(context),
      worker_(worker),
      log_(context.network.log(this->input.log)),
      fetched_(cursor.after),
      last_(cursor.after),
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
    last_ = std::max(last_, manifest->last);
    if (!ahead_.empty() && (ahead_.back().last == manifest->last || ahead_.size() >= kMaxPromises))
      ahead_.pop_back();
    ahead_.push_back(std::move(*manifest));
  }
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
  }
  finish_objects();
}

// A log may outlast its writer, and then only NATS knows how far it goes.
Result<> LogReader::look_at_log(Timestamp now) {
  const bool newly_silent = input.state != mesh::Member::State::kUp && !looked_since_silent_;
  if (!newly_silent && (now - heard_ < kSilence || now - looked_ < kReportPeriod)) return {};
  looked_ = now;
  // The first question is the quicker to fail while NATS chooses a leader.
  if (WEIR_TRY(log_->last_sequence()) > last_) {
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
    if (!object) break;
    add_to_window(object);
  }
  // Asking only once half is free makes each round trip worth its time.
  if (!has_room() || window_.size() > kWindowObjects / 2) return {};
  const std::size_t count = std::min<std::uint64_t>(last_ - fetched_, kWindowObjects - window_.size());
  const std::vector<mesh::Record> records = WEIR_TRY(log_->read(fetched_ + 1, count, kObjects));
  // A replica may be a moment behind its leader.
  misses_ = records.empty() ? std::min(misses_ + 1, 8) : 0;
  if (records.empty()) retry_at_ = wall_now() + (kMillisecond << misses_);
  for (const mesh::Record& record : records) {
    if (record.sequence <= fetched_ || !has_room()) continue;
    ObjectPtr object = WEIR_TRY(read_object(*log_, record));
    if (object->previous != fetched_ && fetched_ > cursor.after)
      return {};  // Answered by replicas that differ.
    if (object->previous != fetched_ && fetched_ != 0) {
      log::error("records {} to {} of {} were purged while this node was away", fetched_ + 1,
                 object->previous, input.log.name);
      cursor.chunks = 0;
    }
    if (window_.empty()) cursor.after = object->previous;
    context_.cache.add(input.log.name, object);
    add_to_window(std::move(object));
  }
  return {};
}

void LogReader::add_to_window(ObjectPtr object) {
  fetched_ = object->sequence;
  window_bytes_ += object->bytes();
  window_.push_back(std::move(object));
}

const Chunk* LogReader::front() const {
  return window_.empty() ? nullptr : &window_.front()->chunks[cursor.chunks];
}

void LogReader::pop() {
  bytes_read += front()->bytes.size();
  ++cursor.chunks;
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

Timestamp LogReader::report(const std::string& reader, std::uint64_t done_with, Timestamp wanted,
                            Timestamp now) {
  if (successor) return kNever;
  if (wanted <= progress.frontier || is_behind()) wanted = kNever;
  const bool is_up = input.state == mesh::Member::State::kUp;
  const bool is_overdue = is_up && (!has_heard_ || wanted < now - kEagerReportPeriod);
  const Micros period = is_overdue ? kEagerReportPeriod : kReportPeriod;
  if (reported_want_ <= progress.frontier) reported_want_ = kNever;
  const bool periodic = now - reported_ >= period || now < reported_;
  if (periodic || wanted < reported_want_) {
    const Report report{kFormatVersion, reader, done_with, wanted, periodic && now - heard_ >= period};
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
