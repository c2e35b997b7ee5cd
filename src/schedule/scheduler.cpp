#include "schedule/scheduler.h"

#include <algorithm>

namespace weir::schedule {
namespace {

// A task is booked to finish with this part of its time unused. Otherwise a busy channel would book a core
// to the last moment, and no more urgent task could ever go ahead of it.
constexpr Nanos kUnbookedShare = 4;

Nanos with_spare_share(Nanos work) { return work + work / (Scheduler::kSpareShare - 1); }

}  // namespace

Scheduler::Cut Scheduler::cut(const Task& job) {
  const Nanos count = std::clamp<Nanos>((job.cost + kSlice - 1) / kSlice, 1, kMaxTasks);
  Task task = job;
  task.cost = with_spare_share(std::max<Nanos>(job.cost / count, 1));
  return {task, static_cast<std::size_t>(count)};
}

// If any place on a timeline would do, the one in order of deadline does (Jackson's rule).
Timeline::Place Scheduler::place_for(const Task& task) {
  return {policy_.by_deadline ? task.deadline : 0, ++serial_};
}

bool Scheduler::fits(const Core& core, Timeline::Place place, const Task& task, Nanos now) const {
  const Timeline::Gap gap = core.timeline.gap_at(place);
  const Nanos finish = std::max(now, core.busy_until) + gap.work_before + task.cost;
  const Nanos unbooked = policy_.by_deadline ? (task.deadline - now) / kUnbookedShare : 0;
  return finish <= std::min(task.deadline - unbooked, gap.latest_start);
}

Scheduler::Core* Scheduler::dispatch(Timeline::Place place, const Task& task, Nanos now) {
  for (std::size_t asked = 0; asked < (policy_.smart_dispatch ? cores_.size() : 1); ++asked) {
    Core& core = cores_[++last_core_ % cores_.size()];
    if (fits(core, place, task, now)) return &core;
  }
  return nullptr;
}

// All of the tasks, or none.
bool Scheduler::book(const Cut& cut, Nanos now) {
  std::vector<std::pair<Core*, Timeline::Place>> booked;
  while (booked.size() < cut.count) {
    const Timeline::Place place = place_for(cut.task);
    Core* core = dispatch(place, cut.task, now);
    if (core == nullptr) {
      for (const auto& [holder, held] : booked) holder->timeline.remove(held);
      return false;
    }
    core->timeline.insert(place, cut.task);
    booked.emplace_back(core, place);
  }
  return true;
}

void Scheduler::book_regardless(const Cut& cut) {
  for (std::size_t i = 0; i < cut.count; ++i)
    cores_[++last_core_ % cores_.size()].timeline.insert(place_for(cut.task), cut.task);
}

std::size_t Scheduler::count_in(const Cut& cut) {
  waiting_ += cut.count;
  waiting_by_channel_[cut.task.channel] += cut.count;
  return cut.count;
}

std::size_t Scheduler::line_up(const Cut& cut) {
  std::deque<Task>& line = lines_[cut.task.channel];
  line.insert(line.end(), cut.count, cut.task);
  return count_in(cut);
}

std::size_t Scheduler::submit(const Task& job, bool may_refuse, Nanos now) {
  const Cut tasks = cut(job);
  if (!policy_.by_deadline && !policy_.smart_dispatch) {
    book_regardless(tasks);
    return count_in(tasks);
  }
  if (job.deadline == kNever) return line_up(tasks);
  // It could not be delivered before what its channel has in line.
  if (!lines_.contains(job.channel) && book(tasks, now)) return count_in(tasks);
  // Running one job at a time keeps a wrong estimate from shutting a channel for good.
  return may_refuse && waiting_by_channel_[job.channel] > 0 ? 0 : line_up(tasks);
}

std::size_t Scheduler::extend(const Task& job, Nanos now) {
  const Cut tasks = cut(job);
  if (!policy_.by_deadline || (job.deadline != kNever && job.deadline > now)) {
    book_regardless(tasks);
  } else {
    std::deque<Task>& line = lines_[job.channel];
    line.insert(line.begin(), tasks.count, tasks.task);
  }
  return count_in(tasks);
}

Task Scheduler::take_from_lines() {
  auto line = lines_.upper_bound(last_line_);
  if (line == lines_.end()) line = lines_.begin();
  last_line_ = line->first;
  const Task task = line->second.front();
  line->second.pop_front();
  if (line->second.empty()) lines_.erase(line);
  return task;
}

// A core with nothing booked helps the one with most.
Task Scheduler::take_for(Core& core) {
  const auto work = [](const Core& each) { return each.timeline.work(); };
  Timeline& timeline =
      core.timeline.empty() ? std::ranges::max_element(cores_, {}, work)->timeline : core.timeline;
  if (timeline.empty()) return take_from_lines();
  if (lines_.empty()) return timeline.pop();
  if (core.owed_to_lines >= kSlice) {
    const Task task = take_from_lines();
    core.owed_to_lines -= task.cost;
    return task;
  }
  const Task task = timeline.pop();
  core.owed_to_lines += task.cost / (kSpareShare - 1);
  return task;
}

std::optional<Task> Scheduler::next(std::size_t core, Nanos now) {
  cores_[core].busy_until = now;
  if (empty()) return std::nullopt;
  const Task task = take_for(cores_[core]);
  --waiting_;
  --waiting_by_channel_[task.channel];
  cores_[core].busy_until += task.cost;
  return task;
}

}  // namespace weir::schedule
