#include "connectors/file_worker.h"

#include <climits>

#include "base/check.h"
#include "base/log.h"
#include "connectors/rotation.h"
#include "connectors/sink_worker.h"
#include "mqtt/topic.h"

namespace weir::connectors {
namespace {

using Outcome = SinkQueue::Outcome;

const std::string kMarkSpace = "outbox.files";
constexpr std::size_t kMaxMarks = 20'000;
constexpr Micros kSweepEvery = 10 * kMinute;

// A column's value can make a path that no retry would open.
bool is_possible_path(std::string_view path) {
  if (path.size() >= PATH_MAX || path.find('\0') != std::string_view::npos || path.ends_with('/'))
    return false;
  for (mqtt::Levels names(path); !names.at_end();) {
    if (names.next().size() > NAME_MAX) return false;
  }
  return true;
}

bool fits(std::uint64_t size, const FileSinkOptions& options) {
  return options.rotate_size == 0 || size <= options.rotate_size;
}

bool is_due_for_rotation(const SinkFile& file, const Parcel& next, Timestamp now) {
  const auto& options = std::get<FileSinkOptions>(next.options);
  if (file.mark().size == 0) return false;
  return !fits(file.mark().size + next.bytes.size(), options) ||
         (options.rotate_every > 0 && file.modified() / options.rotate_every < now / options.rotate_every);
}

}  // namespace

// Before its first parcel, a file may have been given a header or a missing newline.
void FileWorker::recover(const Parcel& parcel) {
  const std::size_t before = std::get<FileSinkOptions>(parcel.options).header.size() + 1;
  queued_bytes_.try_emplace(parcel.target, before).first->second += parcel.bytes.size();
}

Result<> FileWorker::start() {
  const auto queued_bytes = std::exchange(queued_bytes_, {});
  const auto marks = WEIR_TRY(broker_.scan({.space = kMarkSpace}));
  for (const auto& [path, mark] : marks) {
    const auto queued = queued_bytes.find(path);
    const Result<> undone =
        SinkFile::roll_back(path, mark, queued == queued_bytes.end() ? 0 : queued->second);
    if (!undone) log::warning("{}; some of its rows may be repeated", undone.error().message);
  }
  if (!marks.empty()) forget_marks();
  queue_.set_wake([this] { waker_.wake(); });
  thread_ = std::thread([this] { run(); });
  return {};
}

FileWorker::~FileWorker() {
  if (!thread_.joinable()) return;
  queue_.set_wake(nullptr);
  stopping_ = true;
  waker_.wake();
  thread_.join();
  if (!marks_.empty()) forget_marks();
}

void FileWorker::forget_marks() {
  commit_progress(broker_, queue_, {store::Change::erase_range(kMarkSpace, "", "")});
  marks_.clear();
  next_sweeps_.clear();
}

void FileWorker::run() {
  Instant stopped_at = kNever;
  while (true) {
    if (stopping_ && stopped_at == kNever) stopped_at = monotonic_now();
    // Once stopping, a lane that fails is not tried again, since its next turn lies after that moment.
    const auto jobs = queue_.claim(std::min(monotonic_now(), stopped_at), kMaxOpenFiles);
    deliver(jobs, std::min(monotonic_now(), stopped_at));
    if (marks_.size() > kMaxMarks) forget_marks();
    if (!jobs.empty()) continue;
    if (stopped_at != kNever) return;
    waker_.wait_until(queue_.next_due());
  }
}

void FileWorker::deliver(const std::vector<SinkQueue::Job>& jobs, Instant now) {
  std::vector<Write> writes;
  for (const SinkQueue::Job& job : jobs) {
    if (!is_possible_path(job.target)) {
      queue_.finish(job, Outcome::refused("its path is too long, or cannot name a file", job.entries.size()),
                    now);
    } else if (Result<Write> write = prepare(job)) {
      writes.push_back(std::move(*write));
    } else {
      queue_.finish(job, Outcome::failed(write.error().message), now);
    }
  }

  const Result<> marked = store_marks(writes);
  std::vector<store::Change> new_marks;
  for (Write& write : writes) {
    const Result<> written = marked ? write.file.append(write.bytes) : marked;
    queue_.finish(*write.job,
                  written ? Outcome{.count = write.parcels} : Outcome::failed(written.error().message), now);
    if (!written) continue;
    marks_[write.job->target] = write.file.mark();
    new_marks.push_back(store::Change::put(kMarkSpace, write.job->target, encode(write.file.mark())));
  }
  commit_progress(broker_, queue_, std::move(new_marks));
}

Result<FileWorker::Write> FileWorker::prepare(const SinkQueue::Job& job) {
  const auto first = WEIR_TRY(load_parcel(broker_, job.rule, job.entries.front()));
  const auto& options = std::get<FileSinkOptions>(first->options);
  SinkFile file = WEIR_TRY(open_with_room(*first));
  Write write{&job, std::move(file), {}, 1};
  if (write.file.mark().size == 0) write.bytes = options.header;
  if (first->bytes.ends_with('\n') && write.file.ends_mid_line()) write.bytes = "\n";
  write.bytes += first->bytes;
  for (; write.parcels < job.entries.size(); ++write.parcels) {
    const auto next = WEIR_TRY(load_parcel(broker_, job.rule, job.entries[write.parcels]));
    if (!fits(write.file.mark().size + write.bytes.size() + next->bytes.size(), options)) break;
    write.bytes += next->bytes;
  }
  return write;
}

Result<SinkFile> FileWorker::open_with_room(const Parcel& first) {
  SinkFile file = WEIR_TRY(SinkFile::open(first.target));
  const bool rotating = is_due_for_rotation(file, first, wall_now());
  if (rotating) {
    WEIR_TRY(broker_.sync());  // A renamed file cannot be rolled back, so all in it must be accounted for.
    WEIR_TRY(rotate_file(first.target, wall_now()));
    file = WEIR_TRY(SinkFile::open(first.target));
  }
  sweep(first, rotating);
  return file;
}

void FileWorker::sweep(const Parcel& parcel, bool just_rotated) {
  const auto& options = std::get<FileSinkOptions>(parcel.options);
  if (!just_rotated) {
    if (options.keep_for == 0) return;
    Instant& next = next_sweeps_.try_emplace(parcel.target, kLongAgo).first->second;
    if (monotonic_now() < next) return;
    next = monotonic_now() + kSweepEvery;
  }
  const Result<> swept = apply_retention(parcel.target, options, wall_now());
  if (!swept) log::warning("rule {}: {}", parcel.rule, swept.error().message);
}

// Covers a file that is new, was rotated, or was changed by someone else.
Result<> FileWorker::store_marks(const std::vector<Write>& writes) {
  std::vector<store::Change> changes;
  for (const Write& write : writes) {
    const auto known = marks_.find(write.job->target);
    if (known != marks_.end() && known->second == write.file.mark()) continue;
    changes.push_back(store::Change::put(kMarkSpace, write.job->target, encode(write.file.mark())));
  }
  if (changes.empty()) return {};
  WEIR_CHECK(broker_.commit({.changes = std::move(changes)}));
  return broker_.sync();
}

}  // namespace weir::connectors
