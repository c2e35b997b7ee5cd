// The Hub's matching threads: one for each core that the scheduler knows.
#include <pthread.h>

#include "broker/content_match.h"
#include "broker/hub.h"
#include "broker/matching.h"

namespace weir::broker {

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
  std::optional<MatchTask> task;
  while (task || wait_for_tasks()) {
    {
      const Turn turn(*this);
      if (task) finish_task(state_, *task);
      task = stopping_ ? std::nullopt : next_task(state_, core);
    }
    if (!task) continue;
    // Whoever adds a filter holds the broker's lock meanwhile, so it waits for one task a thread at most.
    const std::shared_lock reading(state_.content.readers);
    task->match->run(schedule::kSlice / schedule::kNanosPerMicro, monotonic_now, scratch);
  }
}

}  // namespace weir::broker
