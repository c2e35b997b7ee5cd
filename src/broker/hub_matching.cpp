// The Hub's matching threads: one for each core that the scheduler knows.
#include <pthread.h>

#include "base/time_slice.h"
#include "broker/content_match.h"
#include "broker/hub.h"
#include "broker/matching.h"

namespace weir::broker {
namespace {

// Longer than routing a message usually takes, and about what it costs to sleep and be woken.
constexpr Micros kSpinTime = 60;

void relax() {
#ifdef __x86_64__
  for (int i = 0; i < 8; ++i) __builtin_ia32_pause();
#endif
}

}  // namespace

// A matching thread wants the lock after every task. If it slept each time another had it, its core would
// be idle for longer than the task took.
std::unique_lock<std::mutex> Hub::lock_for_matching() {
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock && state_.attention.size() > 1) {
    for (const Instant until = monotonic_now() + kSpinTime; !lock.try_lock() && monotonic_now() < until;)
      relax();
  }
  if (!lock) lock.lock();
  return lock;
}

// False when it is time to stop.
bool Hub::wait_for_tasks() {
  std::unique_lock lock(mutex_);
  ++idle_matchers_;
  matching_work_.wait(lock, [&] { return stopping_ || !state_.jobs.scheduler.empty(); });
  --idle_matchers_;
  return !stopping_;
}

void Hub::run_matching(std::size_t core) {
  pthread_setname_np(pthread_self(), "weir-match");
  match::Scratch scratch;
  bool wakes_promptly = false;
  std::optional<MatchTask> task;
  while (task || wait_for_tasks()) {
    {
      const Turn turn(*this, lock_for_matching());
      if (task) finish_task(state_, *task);
      task = stopping_ ? std::nullopt : next_task(state_, core);
      if (state_.channels.all().size() > 1 && !std::exchange(wakes_promptly, true))
        ask_for_time_slice(kMatchingTimeSlice);
    }
    if (!task) continue;
    // Whoever adds a filter holds the broker's lock meanwhile, so it waits for one task a thread at most.
    const std::shared_lock reading(state_.content.readers);
    task->match->run(schedule::kSlice / schedule::kNanosPerMicro, monotonic_now, scratch);
  }
}

}  // namespace weir::broker
