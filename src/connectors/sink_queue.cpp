#include "connectors/sink_queue.h"

#include "base/log.h"
#include "base/size.h"
#include "connectors/backoff.h"

namespace weir::connectors {

void SinkQueue::set_wake(std::function<void()> wake) {
  const std::lock_guard lock(mutex_);
  wake_ = std::move(wake);
}

void SinkQueue::schedule(Lane& lane, Schedule& schedule, Instant when) {
  unschedule(lane);
  lane.schedule = &schedule;
  lane.place = schedule.emplace(when, &lane);
}

void SinkQueue::unschedule(Lane& lane) {
  if (lane.schedule) std::exchange(lane.schedule, nullptr)->erase(lane.place);
}

void SinkQueue::unpark(Group& group) {
  if (!group.parked.empty()) schedule(*group.parked.begin()->second, due_, group.parked.begin()->first);
}

SinkQueue::Lane& SinkQueue::lane_for(const Parcel& parcel, const std::string& group) {
  const auto [place, is_new] = lanes_.try_emplace({parcel.rule, parcel.target});
  Lane& lane = place->second;
  if (is_new) {
    lane.key = &place->first;
    lane.group = groups_.try_emplace(group).first;
    ++lane.group->second.lanes;
    schedule(lane, due_, latest_);
  }
  return lane;
}

void SinkQueue::push(std::shared_ptr<const Parcel> parcel, std::size_t stored_size,
                     const std::string& group) {
  const std::lock_guard lock(mutex_);
  Lane& lane = lane_for(*parcel, group);
  Rule& rule = rules_[parcel->rule];
  Entry entry{parcel->id, parcel->rows, stored_size, nullptr};
  if (cached_bytes_ + entry.size <= kCacheBytes) {
    cached_bytes_ += entry.size;
    entry.parcel = parcel;
  }
  rule.status.queued += entry.rows;
  rule.status.queued_bytes += entry.size;
  lane.ids.insert(entry.id);
  rule.entries.emplace(parcel->id, std::pair(std::move(entry), &lane));
  enforce_cap(parcel->rule, rule);
  if (wake_) wake_();
}

void SinkQueue::enforce_cap(const std::string& name, Rule& rule) {
  if (policy_.pace.cap_only_when_failing && rule.failing.empty()) return;
  const std::uint64_t dropped_before = rule.status.dropped;
  while (rule.status.queued_bytes > policy_.queue_bytes && rule.entries.size() > 1) {
    const Entry& oldest = rule.entries.begin()->second.first;
    rule.status.dropped += oldest.rows;
    erasures_.push_back(store::Change::erase(kParcelSpace, parcel_key(name, oldest.id)));
    remove(rule, oldest.id);
  }
  if (rule.status.dropped == dropped_before) return;
  log::warning("rule {}: its sink's queue is at its cap of {}; the oldest rows are dropped, {} so far", name,
               format_size(policy_.queue_bytes), rule.status.dropped);
}

void SinkQueue::remove(Rule& rule, std::uint64_t id) {
  const auto node = rule.entries.extract(id);
  const auto& [entry, lane] = node.mapped();
  if (entry.parcel) cached_bytes_ -= entry.size;
  rule.status.queued -= entry.rows;
  rule.status.queued_bytes -= entry.size;
  lane->ids.erase(id);
  erase_if_idle(*lane);
}

void SinkQueue::erase_if_idle(Lane& lane) {
  if (!lane.ids.empty() || !lane.schedule) return;
  const bool had_a_turn = lane.schedule == &due_;
  unschedule(lane);
  set_failures(lane, 0);
  if (had_a_turn) unpark(lane.group->second);
  if (--lane.group->second.lanes == 0) groups_.erase(lane.group);
  lanes_.erase(lanes_.find(*lane.key));
}

void SinkQueue::set_failures(Lane& lane, int failures) {
  if (const auto rule = rules_.find(lane.key->first); rule != rules_.end()) {
    rule->second.failing.erase(&lane);
    if (failures > 0) rule->second.failing.insert(&lane);
  }
  lane.failures = failures;
}

void SinkQueue::drop_rule(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = rules_.find(name);
  if (found == rules_.end()) return;
  while (!found->second.entries.empty()) remove(found->second, found->second.entries.begin()->first);
  rules_.erase(found);
}

SinkQueue::Job SinkQueue::job_for(const Lane& lane) {
  Job job{lane.key->first, lane.key->second, {}};
  const Rule& rule = rules_.at(job.rule);
  std::size_t bytes = 0;
  for (const std::uint64_t id : lane.ids) {
    const Entry& entry = rule.entries.at(id).first;
    bytes += entry.size;
    if (!job.entries.empty() && bytes > policy_.pace.job_bytes) break;
    job.entries.push_back(entry);
  }
  return job;
}

std::vector<SinkQueue::Job> SinkQueue::claim(Instant now, std::size_t max_jobs) {
  const std::lock_guard lock(mutex_);
  latest_ = now;
  std::vector<Job> jobs;
  while (jobs.size() < max_jobs && !due_.empty() && due_.begin()->first <= now) {
    Lane& lane = *due_.begin()->second;
    Group& group = lane.group->second;
    if (group.busy == policy_.pace.jobs_per_group) {
      schedule(lane, group.parked, due_.begin()->first);
      continue;
    }
    unschedule(lane);
    ++group.busy;
    jobs.push_back(job_for(lane));
  }
  return jobs;
}

void SinkQueue::record(Rule& rule, const Job& job, const Outcome& outcome) {
  if (!outcome.error.empty()) rule.status.last_error = outcome.error;
  if (outcome.kind == Outcome::kFailed) ++rule.status.failed_attempts;
  for (std::size_t i = 0; i < outcome.count; ++i) {
    const Entry& entry = job.entries.at(i);
    if (!rule.entries.contains(entry.id)) continue;  // Dropped while it was out.
    (outcome.kind == Outcome::kDelivered ? rule.status.delivered : rule.status.refused) += entry.rows;
    erasures_.push_back(store::Change::erase(kParcelSpace, parcel_key(job.rule, entry.id)));
    remove(rule, entry.id);
  }
}

void SinkQueue::finish(const Job& job, const Outcome& outcome, Instant now) {
  const std::lock_guard lock(mutex_);
  Lane& lane = lanes_.at({job.rule, job.target});
  if (const auto rule = rules_.find(job.rule); rule != rules_.end()) record(rule->second, job, outcome);

  Micros wait = 0;
  if (outcome.kind == Outcome::kFailed) {
    wait =
        std::max(outcome.retry_after, backoff(lane.failures + 1, policy_.first_retry, policy_.longest_retry));
    log::warning("rule {}: {}; trying again in {}", job.rule, outcome.error, format_duration(wait));
  } else if (outcome.kind == Outcome::kRefused) {
    log::warning("rule {}: output dropped: {}", job.rule, outcome.error);
  }
  set_failures(lane, outcome.kind == Outcome::kFailed ? lane.failures + 1 : 0);
  --lane.group->second.busy;
  unpark(lane.group->second);
  schedule(lane, due_, now + wait);
  erase_if_idle(lane);
}

Instant SinkQueue::next_due() const {
  const std::lock_guard lock(mutex_);
  return due_.empty() ? kNever : due_.begin()->first;
}

std::vector<store::Change> SinkQueue::take_erasures() {
  const std::lock_guard lock(mutex_);
  return std::exchange(erasures_, {});
}

SinkStatus SinkQueue::status(const std::string& rule) const {
  const std::lock_guard lock(mutex_);
  const auto found = rules_.find(rule);
  return found == rules_.end() ? SinkStatus{} : found->second.status;
}

std::map<std::string, SinkStatus> SinkQueue::statuses() const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, SinkStatus> all;
  for (const auto& [name, rule] : rules_) all.emplace(name, rule.status);
  return all;
}

}  // namespace weir::connectors
