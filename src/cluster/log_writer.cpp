#include "cluster/log_writer.h"

#include <random>

namespace weir::cluster {
namespace {

using Appended = mesh::Log::Appended;
constexpr Micros kAppendRetryDelay = 100 * kMillisecond;
constexpr Micros kCollectionPeriod = 2 * kSecond;
// Readers report every two seconds, unless a user's program holds them up.
constexpr Micros kStuckReader = 10 * kSecond;

}  // namespace

LogWriter::LogWriter(Context& context, mesh::LogAddress address, mesh::Worker& worker)
    : context_(context),
      address_(std::move(address)),
      worker_(worker),
      log_(context.network.log(address_)),
      owner_(fmt::format("{}-{:08x}", context.network.self().name, std::random_device{}())) {
  manifest_.node = context.network.self().name;
}

Result<ObjectPtr> LogWriter::take_over() {
  WEIR_TRY(log_->create(0));
  // In this order: whatever is appended between the two makes the epoch record fail.
  last_ = WEIR_TRY(log_->last_sequence());
  const ObjectPtr last = WEIR_TRY(last_object(*log_));
  if (last && !last->successor.empty()) return last;
  Object epoch;
  manifest_.epoch.log_began = manifest_.epoch.began = wall_now();
  if (last) {
    manifest_.epoch = {{std::max(wall_now(), last->epoch.began + 1), last->epoch.log_began, last->sequence}};
    last_object_ = last->sequence;
    snapshot_ = last->snapshot;
    epoch.progress = last->progress;
    epoch.cursors = last->cursors;
  }
  WEIR_TRY(commit(std::move(epoch)));
  listening_ = context_.network.listen(address_.site, report_subject(address_),
                                       [this](std::string_view bytes) { on_report(bytes); });
  // Readers answer a new owner's manifest with what they are waiting for.
  const std::lock_guard lock(mutex_);
  send_manifest();
  return last;
}

Result<> LogWriter::commit(Object object, const std::string* state) {
  object.owner = owner_;
  object.epoch = manifest_.epoch;
  object.previous = last_object_;
  object.snapshot = snapshot_;
  const std::vector<mesh::Record> records = to_records(object, last_, state);
  for (bool delayed = false;; delayed = true) {
    if (worker_.stopping()) return fail("stopped");
    const Result<Appended> appended = log_->append(last_, records);
    if (appended && *appended == Appended::kFenced)
      return fail("another node has taken it over, or NATS has lost its log");
    if (appended && *appended == Appended::kDone) {
      if (delayed) worker_.set_trouble({});
      break;
    }
    worker_.set_trouble("NATS does not take its output: " +
                        (appended ? "it is full" : appended.error().message));
    if (on_delay) on_delay();
    worker_.sleep(kAppendRetryDelay);
  }
  last_ = last_object_ = object.sequence;
  snapshot_ = object.snapshot;
  kept_from_ = snapshot_ == 0 ? object.first : snapshot_;
  std::size_t bytes = 0;
  for (const mesh::Record& record : records) bytes += record.bytes.size();
  stored_.emplace_back(last_, bytes);
  stored_bytes_ += bytes;

  const Progress progress = object.progress;
  context_.cache.add(address_.name, std::make_shared<const Object>(std::move(object)));
  const std::lock_guard lock(mutex_);
  manifest_.last = last_;
  manifest_.progress = progress;
  send_manifest();
  return {};
}

void LogWriter::promise(Progress progress, bool tell) {
  const bool awaited = wanted() <= progress.frontier;
  const std::lock_guard lock(mutex_);
  manifest_.progress = progress;
  if (tell || awaited) send_manifest();
}

Timestamp LogWriter::wanted() const {
  const std::lock_guard lock(mutex_);
  Timestamp lowest = kNever;
  for (const auto& [name, report] : reports_) lowest = std::min(lowest, report.wanted);
  return lowest;
}

void LogWriter::send_manifest() {
  for (auto& [name, report] : reports_) {
    if (report.wanted <= manifest_.progress.frontier) report.wanted = kNever;
  }
  context_.network.signal(address_.site, manifest_subject(address_), encode(manifest_));
}

void LogWriter::on_report(std::string_view bytes) {
  const Result<Report> report = decode<Report>(bytes);
  if (!report || report->version != kFormatVersion) return;
  const std::lock_guard lock(mutex_);
  Report& known = reports_[report->reader];
  const bool is_news = report->wanted < kNever && report->wanted != known.wanted;
  known = *report;
  known.done_with = manifest_.epoch.surviving(known.done_with, known.epoch.began);
  unheard_since_.erase(known.reader);
  if (report->asks || report->wanted <= manifest_.progress.frontier) send_manifest();
  if (is_news && known.wanted < kNever) worker_.wake();
}

std::uint64_t LogWriter::first_needed(std::span<const Reader> readers, Timestamp now) {
  const bool is_connected = context_.network.connected();
  const std::lock_guard lock(mutex_);
  const auto has_left = [&](const auto& each) {
    return std::ranges::count(readers, each.first, &Reader::name) == 0;
  };
  std::erase_if(reports_, [&](const auto& each) { return each.second.wanted == kNever && has_left(each); });
  std::erase_if(unheard_since_, has_left);
  if (!is_connected) unheard_since_.clear();
  std::uint64_t first = kept_from_;
  for (const Reader& reader : readers) {
    // One that is away or stuck loses its place before it stops the others.
    const bool is_away = reader.silent_since < kNever;
    const bool is_stuck = now - unheard_since_.try_emplace(reader.name, now).first->second > kStuckReader;
    if (is_full() && (is_away || is_stuck)) continue;
    if (is_away && now - reader.silent_since > context_.max_wait) continue;
    const auto report = reports_.find(reader.name);
    first = std::min(first, report == reports_.end() ? 0 : report->second.done_with + 1);
  }
  return first;
}

Timestamp LogWriter::collect_garbage(std::span<const Reader> readers, Timestamp now) {
  if (now >= next_collection_ || next_collection_ > now + kCollectionPeriod) {
    next_collection_ = now + kCollectionPeriod;
    // A round behind, which gives a new reader the time to become known.
    const std::uint64_t needed = first_needed(readers, now);
    to_purge_ = std::min(needed, std::exchange(needed_before_, needed));
  }
  if (to_purge_ > purged_) {
    const Result<std::uint64_t> purged = log_->purge_below(to_purge_);
    purged ? purged_ = *purged : to_purge_ = purged_;
    for (; !stored_.empty() && stored_.front().first < purged_; stored_.pop_front())
      stored_bytes_ -= stored_.front().second;
  }
  return to_purge_ > purged_ ? now : purged_ < kept_from_ ? next_collection_ : kNever;
}

}  // namespace weir::cluster
