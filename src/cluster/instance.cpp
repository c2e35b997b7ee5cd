#include "cluster/instance.h"

#include <ctime>

#include "base/log.h"
#include "cluster/journal.h"
#include "cluster/log_writer.h"
#include "cluster/rearranger.h"

namespace weir::cluster {
namespace {

// A commit costs the same however little is in it, so under load they are spaced out.
constexpr Micros kCommitSpacing = 20 * kMillisecond;
constexpr Micros kSummarySpacing = kSecond, kIdleSummarySpacing = 5 * kSecond;
constexpr Micros kLongestTurn = 200 * kMillisecond;
constexpr std::uint64_t kMostInputOfTurn = std::uint64_t{2} << 20;
constexpr Micros kShortestSnapshotPeriod = 2 * kSecond, kLongestSnapshotPeriod = 30 * kSecond;
constexpr Micros kStatusPeriod = 100 * kMillisecond;
// An instance that its node recovers this soon after starting has been down along with it.
constexpr Micros kJustStarted = 15 * kSecond;

Micros thread_cpu_time() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return used.tv_sec * kSecond + used.tv_nsec / 1000;
}

// One ownership of a log. After any failure a new one begins from what the log holds.
class Run {
 public:
  Run(Context& context, Job<InstanceSpec>& job)
      : context_(context),
        job_(job),
        spec_(job.spec()),
        writer_(context, spec_->log, job.worker),
        rearranger_(context) {}

  Result<> run() {
    // An old generation's log may have been erased, and must not be made again.
    if (spec_->successor && !WEIR_TRY(writer_.log().last(kObjects))) return {};
    const ObjectPtr last = WEIR_TRY(writer_.take_over());
    if (last && !last->successor.empty()) return announce(last->successor.front());
    WEIR_TRY(open(last));
    job_.ready = true;
    job_.worker.set_trouble({});
    while (!job_.worker.stopping() && !sealed_) job_.worker.wait_until(WEIR_TRY(turn(wall_now())));
    return {};
  }

 private:
  Result<> open(const ObjectPtr& last) {
    task_ = WEIR_TRY(make_task(context_, *spec_, job_.worker.stopping()));
    task_->while_waiting = [this] { show_waiting(wall_now()); };
    WEIR_TRY(task_->follow(*spec_));
    journal_.emplace(context_, *task_,
                     GroupRange::of(spec_->index, std::max<std::size_t>(1, spec_->layout.hosts.size())));
    const bool recovers = last && last->snapshot != 0;
    Cursors start;
    if (recovers) {
      start = WEIR_TRY(journal_->recover(writer_.log(), *last));
      promised_ = last->progress;
      if (wall_now() - context_.started < kJustStarted) silent_until_ = wall_now();
    } else if (spec_->layout.generation > 0) {
      start = WEIR_TRY(journal_->inherit(*spec_));
    } else {
      WEIR_TRY(task_->load({}, {}));
    }
    inputs_.emplace(context_, job_.worker,
                    Inputs::Options{spec_->log.name, task_->in_arrival_order, task_->goes_by_time},
                    std::move(start));
    inputs_->follow(spec_->upstream);
    inputs_->release(journal_->snapshot_cursors());
    reviewed_ = snapshot_at_ = wall_now();
    cpu_time_ = thread_cpu_time();
    return commit(true, {});
  }

  // Returns when the next is due.
  Result<Timestamp> turn(Timestamp now) {
    turn_began_ = now;
    if (std::shared_ptr<const InstanceSpec> latest = job_.spec(); latest != spec_) {
      spec_ = std::move(latest);
      inputs_->follow(spec_->upstream);
      WEIR_TRY(task_->follow(*spec_));
    }
    const Micros spacing = std::min(kCommitSpacing, task_->latency.value_or(kNever) / 8);
    if (now < committed_at_ + spacing && committed_at_ <= now && !has_more_) {
      job_.worker.sleep(committed_at_ + spacing - now);
      now = wall_now();
    }
    pace_.add_waiting(inputs_->fetch(now));
    const bool mattered = WEIR_TRY(work(now));
    if (job_.worker.stopping()) return kNever;  // An operator may have given up half way.
    now = wall_now();
    const Timestamp commit_due = WEIR_TRY(publish(mattered, now));
    if (!sealed_) WEIR_TRY(seal_if_prepared());
    if (sealed_) return kNever;

    const Progress due = task_->due();
    Timestamp wanted = std::min(due.frontier, inputs_->frontier_for(due.watermark, task_->clocks_run));
    if (!is_active(std::max(now, journal_->progress().frontier)) && !is_active(journal_->progress().frontier))
      wanted = kNever;
    const Timestamp asked = writer_.wanted();
    if (!task_->keeps_own_time()) wanted = std::min(wanted, asked);
    const Timestamp next =
        std::min({inputs_->report(wanted, now), writer_.collect_garbage(spec_->readers, now), commit_due,
                  task_->keeps_own_time() ? asked : kNever, review(now)});
    return has_more_ ? now : next;
  }

  bool is_active(Timestamp arrival) const {
    return std::ranges::any_of(spec_->periods, [arrival](Period period) { return period.contains(arrival); });
  }

  // Returns whether any of the input mattered.
  Result<bool> work(Timestamp now) {
    has_more_ = false;
    if (writer_.is_full()) {
      pace_.note_output_full();
      return false;
    }
    const Instant began = monotonic_now();
    const std::uint64_t limit = unsaved_bytes_ + kMostInputOfTurn;
    Result<> outcome;
    bool mattered = false;
    const auto take = [&](const Chunk& chunk, const ChunkAddress& address) {
      unsaved_bytes_ += chunk.bytes.size() + 1;
      if (!is_active(chunk.arrival)) return false;
      const Result<bool> taken = journal_->take(chunk, address);
      if (!taken) outcome = Failure(taken.error());
      mattered |= taken.value_or(false);
      return taken.value_or(false);
    };
    while (outcome && !has_more_ && !job_.worker.stopping() && inputs_->take_next(now, take))
      has_more_ = monotonic_now() - began > kLongestTurn || unsaved_bytes_ > limit;
    WEIR_TRY(outcome);
    if (!inputs_->is_behind() || inputs_->awaits_frontier()) pace_.note_caught_up();
    advance(inputs_->progress(now));
    pace_.add_work(monotonic_now() - began);
    return mattered;
  }

  void advance(Progress input) {
    input_ = input;
    if (input.frontier == kLongAgo) return;
    if (!is_active(input.frontier)) {
      // Paused, since before its first period there is nothing to resume.
      const auto has_ended = [&](Period period) { return period.until <= input.frontier; };
      if (std::ranges::any_of(spec_->periods, has_ended)) silent_until_ = input.frontier;
      return;
    }
    const bool resumes = input.frontier >= silent_until_;
    if (resumes) silent_until_ = kNever;
    journal_->advance(input, resumes);
  }

  // Commits, or only promises. Returns when it must be called again.
  Result<Timestamp> publish(bool mattered, Timestamp now) {
    if (spec_->successor && journal_->has_caught_up(inputs_->cursors()))
      return seal(*spec_->successor).map([] { return kNever; });
    const Micros age = now - snapshot_at_;
    // Writing the state then costs no more than reading the input that it stands for.
    const Micros period = unsaved_bytes_ >= state_bytes_ ? kShortestSnapshotPeriod : kLongestSnapshotPeriod;
    const bool has_changed = unsaved_bytes_ > 0 || has_unsaved_output_;
    const bool saves = has_changed && (age >= period || age < 0);
    if (const Timestamp until = summaries_wait_until(); now < until && committed_at_ <= now) return until;
    if (saves || task_->has_output()) {
      WEIR_TRY(commit(saves, {}));
    } else {
      const Timestamp before = promised_.watermark;
      const Progress promise = next_promise();
      writer_.promise(promise, mattered && promise.watermark > before && task_->goes_by_time);
    }
    return unsaved_bytes_ > 0 || has_unsaved_output_ ? snapshot_at_ + period : kNever;
  }

  // The longer summaries gather, the fewer bytes they take. The state waits too, since saving it sends them.
  Timestamp summaries_wait_until() const {
    if (!rearranger_.is_summarising() || !task_->has_output()) return kLongAgo;
    const Progress reached = task_->promise(input_);
    if (writer_.wanted() <= reached.frontier) return kLongAgo;
    if (reached.watermark < task_->summaries_due()) return committed_at_ + kIdleSummarySpacing;
    return committed_at_ + std::min(kSummarySpacing, task_->latency.value_or(kNever) / 2);
  }

  Progress next_promise() {
    const Progress latest = task_->promise(input_);
    return promised_ = {std::max(promised_.frontier, latest.frontier),
                        std::max(promised_.watermark, latest.watermark)};
  }

  Result<> commit(bool saves, std::vector<Layout> successor) {
    const Cursors cursors = inputs_->cursors();
    Object object{
        .cursors = encode(cursors), .successor = std::move(successor), .chunks = task_->take_output()};
    object.progress = next_promise();
    std::string state;
    saves ? state = journal_->snapshot(cursors) : object.steps = journal_->take_steps();
    for (const Chunk& chunk : object.chunks) rearranger_.add_output(chunk.bytes.size());
    const bool has_output = !object.chunks.empty();
    const Instant began = monotonic_now();
    WEIR_TRY(writer_.commit(std::move(object), saves ? &state : nullptr));
    pace_.add_waiting(monotonic_now() - began);
    if (has_output) committed_at_ = wall_now();
    has_unsaved_output_ = !saves;
    if (!saves) return {};
    inputs_->release(cursors);
    snapshot_at_ = wall_now();
    state_bytes_ = state.size();
    unsaved_bytes_ = 0;
    return {};
  }

  Result<> seal(const Layout& successor) {
    WEIR_TRY(commit(true, {successor}));
    sealed_ = true;
    return announce(successor);
  }

  // The first instance's log decides, since only one owner can append to it.
  Result<> announce(const Layout& successor) {
    if (!job_.spec()->successor) context_.registry.put_layout(spec_->stage, successor);
    return {};
  }

  // Returns when it is next due.
  Timestamp review(Timestamp now) {
    if (const Micros elapsed = now - reviewed_; elapsed >= Pace::kPeriod || elapsed < 0) {
      reviewed_ = now;
      const Micros before = std::exchange(cpu_time_, thread_cpu_time());
      const double cores = static_cast<double>(cpu_time_ - before) / static_cast<double>(std::abs(elapsed));
      pace_.review(std::abs(elapsed));
      rates_.review(*inputs_, std::abs(elapsed));
      rearranger_.review({*spec_, pace_, rates_.status(*inputs_), state_bytes_, cores,
                          journal_->has_caught_up(inputs_->cursors()), std::abs(elapsed), now},
                         *task_);
    }
    if (now < shown_at_ + status_period_ && shown_at_ <= now)
      return std::min(shown_at_ + status_period_, reviewed_ + Pace::kPeriod);
    shown_at_ = now;
    const Instant began = monotonic_now();
    WorkStatus status{spec_->log.name,
                      context_.network.self().name,
                      {},
                      std::string(name_of(pace_.verdict())),
                      rearranger_.advice().reason,
                      rearranger_.advice().predicted_usage,
                      rearranger_.advice().measured_usage,
                      writer_.last(),
                      writer_.stored_bytes(),
                      journal_->progress(),
                      inputs_->held_back_by(now),
                      rates_.status(*inputs_)};
    task_->add_status(status);
    job_.set_status(std::move(status));
    // Looking for alarms goes through every key.
    status_period_ = std::clamp(20 * (monotonic_now() - began), kStatusPeriod, kMinute);
    return reviewed_ + Pace::kPeriod;
  }

  // A program that hangs or cannot start keeps a turn from ending, and then the status matters most.
  void show_waiting(Timestamp now) {
    if (std::abs(now - std::max(shown_at_, turn_began_)) < Pace::kPeriod) return;
    shown_at_ = now;
    WorkStatus status = job_.status();
    status.pace = name_of(Pace::Verdict::SlowConsumer);
    task_->set_warnings(status);
    job_.set_status(std::move(status));
  }

  Result<> seal_if_prepared() {
    const std::optional<Layout> next = rearranger_.take_prepared();
    if (!next) return {};
    log::info("{} of rule {} is now on {} instances, the last at {}: {}", spec_->stage,
              spec_->deployment->name, next->hosts.size(), next->hosts.back().node, next->reason);
    return seal(*next);
  }

  Context& context_;
  Job<InstanceSpec>& job_;
  std::shared_ptr<const InstanceSpec> spec_;
  LogWriter writer_;
  std::unique_ptr<Task> task_;
  std::optional<Journal> journal_;
  std::optional<Inputs> inputs_;

  Progress input_, promised_;
  Timestamp silent_until_ = kNever;
  Timestamp committed_at_ = 0, snapshot_at_ = 0, reviewed_ = 0, shown_at_ = 0, turn_began_ = 0;
  std::uint64_t unsaved_bytes_ = 0, state_bytes_ = 0;
  bool has_more_ = false, has_unsaved_output_ = false, sealed_ = false;
  Micros status_period_ = kStatusPeriod, cpu_time_ = 0;
  Pace pace_;
  InputRates rates_;
  Rearranger rearranger_;
};

}  // namespace

std::unique_ptr<Job<InstanceSpec>> start_instance(Context& context, InstanceSpec spec) {
  auto job = std::make_unique<Job<InstanceSpec>>();
  const std::string name = spec.log.name;
  job->set_status({name, context.network.self().name});
  job->update(std::move(spec));
  job->worker.keep_trying(name, [&context, &job = *job] { return Run(context, job).run(); });
  return job;
}

}  // namespace weir::cluster
