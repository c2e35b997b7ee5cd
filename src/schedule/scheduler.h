#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "schedule/timeline.h"

namespace weir::schedule {

// The server uses both; with neither, jobs are served as they come and none is refused.
struct Policy {
  bool by_deadline = true;     // A task may go ahead of others, so long as it makes none of them late.
  bool smart_dispatch = true;  // A task that one core cannot do in time is offered to the next.
};

// Cuts jobs into tasks and shares them among cores, after Wang et al., "Pub/Sub on Stream" (DEBS 2012).
//
// Each core has a timeline of tasks that are expected to meet their deadlines. All other work, which has no
// deadline or cannot meet it, waits in a line for its channel. The lines take turns at whatever time the
// timelines leave, which is never less than one part in kSpareShare.
class Scheduler {
 public:
  static constexpr Nanos kSpareShare = 16;
  static constexpr Nanos kMaxTasks = 4096;  // Of one submission.

  explicit Scheduler(std::size_t cores = 1, Policy policy = {}) : cores_(cores), policy_(policy) {}

  // Returns how many tasks the job became, all of which next() will give; 0 if it is refused. It is refused
  // only if `may_refuse`, it is expected to be late, and its channel has other work waiting.
  std::size_t submit(const Task& job, bool may_refuse, Nanos now);
  // More work for a job that was underestimated. It keeps its place.
  std::size_t extend(const Task& job, Nanos now);

  // Says that the core is free, and gives it a task unless there is none anywhere.
  std::optional<Task> next(std::size_t core, Nanos now);
  bool empty() const { return waiting_ == 0; }
  std::size_t waiting() const { return waiting_; }

 private:
  struct Core {
    Timeline timeline;
    Nanos busy_until = 0;
    Nanos owed_to_lines = 0;
  };
  struct Cut {
    Task task;
    std::size_t count;
  };

  static Cut cut(const Task& job);
  Timeline::Place place_for(const Task& task);
  bool fits(const Core& core, Timeline::Place place, const Task& task, Nanos now) const;
  Core* dispatch(Timeline::Place place, const Task& task, Nanos now);
  bool book(const Cut& cut, Nanos now);
  void book_regardless(const Cut& cut);
  std::size_t line_up(const Cut& cut);
  std::size_t count_in(const Cut& cut);
  Task take_from_lines();
  Task take_for(Core& core);

  std::vector<Core> cores_;
  Policy policy_;
  std::map<std::uint8_t, std::deque<Task>> lines_;  // None is empty.
  std::array<std::size_t, 256> waiting_by_channel_{};
  std::size_t waiting_ = 0;
  std::size_t last_core_ = 0;
  std::uint8_t last_line_ = 0;
  std::uint64_t serial_ = 0;
};

}  // namespace weir::schedule
