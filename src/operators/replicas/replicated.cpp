#include "operators/replicas/replicated.h"

#include <algorithm>

#include "base/check.h"

namespace weir::operators {
namespace {

std::unique_ptr<KeyedOperator> as_keyed(OperatorPtr op) {
  return std::unique_ptr<KeyedOperator>(static_cast<KeyedOperator*>(op.release()));
}

}  // namespace

Replicated::Replicated(Factory factory)
    : factory_(std::move(factory)), model_(as_keyed(factory_())), load_(std::make_unique<Load>()) {}

Replicated::~Replicated() {
  wait_for_workers();
  for (const std::size_t worker : leases_) workers_->give_back(worker);
}

void Replicated::wait_for_workers() const {
  for (const auto& job : jobs_) {
    for (const auto& part : job->parts) {
      if (part->stage == Part::Stage::Posted) part->done.wait(false);
    }
  }
}

void Replicated::prune(ColumnList& columns, const ColumnNames& names) {
  names_ = names;
  wanted_ = columns;
  model_->prune(columns, names);
  inputs_ = columns;
}

void Replicated::use_workers(Workers* workers) {
  if (std::exchange(workers_, workers) == nullptr) leases_ = {workers->lease()};
}

void Replicated::rescale(std::size_t replicas, std::span<const std::uint16_t, kKeyGroups> owners) {
  WEIR_CHECK(workers_ && *std::max_element(owners.begin(), owners.end()) < replicas);
  for (; leases_.size() > replicas; leases_.pop_back()) workers_->give_back(leases_.back());
  while (leases_.size() < replicas) leases_.push_back(workers_->lease());
  std::copy(owners.begin(), owners.end(), owners_.begin());
}

Replicated::Group& Replicated::group(std::uint16_t index) {
  Group& group = groups_[index];
  if (group.state) return group;
  group.state = std::make_unique<KeyGroup>(as_keyed(factory_()), inputs_, wanted_);
  ColumnList columns = wanted_;
  group.state->keyed().prune(columns, names_);
  group.state->keyed().load({model_->shared_state(), {}});
  return group;
}

void Replicated::process(const Batch& batch, Timestamp watermark, Turn& turn) {
  split(batch, watermark, watermark, turn);
}

void Replicated::finish(const Ending& ending, Turn& turn) {
  split({}, model_->final_watermark(ending), kLongAgo, turn);
  collect(turn, true);
  Operator::finish(ending, turn);
}

std::vector<GroupTask> Replicated::make_tasks(const Batch& batch, Timestamp horizon, Turn& turn) {
  std::vector<GroupTask> tasks;
  std::array<std::uint16_t, kKeyGroups> place{};  // One more than the index of the group's task.
  const auto task_of = [&](std::uint16_t index) -> GroupTask& {
    if (place[index] == 0) {
      tasks.push_back({index});
      place[index] = static_cast<std::uint16_t>(tasks.size());
    }
    return tasks[place[index] - 1];
  };
  if (model_->has_timers() || saving_) {
    for (const auto& [index, each] : groups_) {
      if (each.earliest_timer < horizon || (each.unmerged_rows > 0 && (model_->has_timers() || each.saving)))
        task_of(index);
    }
  }
  const std::string_view* keys = batch.rows > 0 ? model_->keys_of(batch, turn) : nullptr;
  for (std::uint32_t row = 0; row < batch.rows; ++row) task_of(key_group(keys[row])).rows.push_back(row);
  return tasks;
}

void Replicated::split(const Batch& batch, Timestamp horizon, Timestamp watermark, Turn& turn) {
  const auto job = std::make_shared<Job>(Job{{.width = turn.width}, {}, watermark, turn.arrival});
  Timestamp latest = kLongAgo;
  for (std::size_t row = 0; row < batch.rows; ++row) {
    job->batch.rows.emplace_back(batch, row, inputs_);
    job->batch.times.push_back(latest = std::max(latest, batch.columns[model_->time_column()][row].as_int()));
  }
  job->batch.horizon = model_->takes_rows_in_time_order() ? std::max(horizon, latest) : horizon;
  measure_arrivals(batch.rows);

  for (GroupTask& task : make_tasks(batch, job->batch.horizon, turn)) {
    Group& owner = group(task.group);
    const std::size_t worker = workers_ ? leases_[owners_[task.group]] : 0;
    const bool parks = owner.parked > 0 || (owner.posted > 0 && owner.worker != worker);
    auto part = std::find_if(job->parts.begin(), job->parts.end(), [&](const auto& each) {
      return !parks && each->worker == worker && each->stage == Part::Stage::Posted;
    });
    if (part == job->parts.end()) {
      part = job->parts.insert(part, std::make_shared<Part>());
      (*part)->worker = worker;
      (*part)->stage = parks ? Part::Stage::Parked : Part::Stage::Posted;
    }
    owner.parked += parks ? 1 : 0;
    parked_parts_ += parks ? 1 : 0;
    owner.unmerged_rows += static_cast<std::uint32_t>(task.rows.size());
    task.completes_save = owner.saving && owner.posted > 0;
    (*part)->tasks.push_back(std::move(task));
  }
  if (job->parts.empty() && !jobs_.empty()) {
    jobs_.back()->watermark = std::max(jobs_.back()->watermark, watermark);
    return;
  }
  backlog_rows_ += batch.rows;
  jobs_.push_back(job);
  for (const auto& part : job->parts) {
    if (part->stage == Part::Stage::Posted) post(job, part, turn);
  }
  if (waits_ || !workers_ || job->parts.empty()) collect(turn, true);
}

void Replicated::post(const std::shared_ptr<Job>& job, const std::shared_ptr<Part>& part, Turn& turn) {
  std::vector<KeyGroup*> states;
  for (const GroupTask& task : part->tasks) {
    Group& owner = groups_[task.group];
    owner.worker = part->worker;
    ++owner.posted;
    states.push_back(owner.state.get());
  }
  part->stage = Part::Stage::Posted;
  auto work = [job, part, states = std::move(states), workers = workers_](Turn& own) {
    for (std::size_t i = 0; i < states.size(); ++i)
      states[i]->run(job->batch, part->tasks[i], part->produced, workers, own);
    part->done = true;
    part->done.notify_one();
  };
  workers_ ? workers_->post(part->worker, std::move(work)) : work(turn);
}

void Replicated::note_done(Part& part) {
  if (std::exchange(part.stage, Part::Stage::Noted) == Part::Stage::Noted) return;
  for (const GroupTask& task : part.tasks) --groups_[task.group].posted;
}

// A parked task goes to its worker once the group's earlier tasks are done or at that same worker.
void Replicated::post_parked(Turn& turn) {
  std::array<bool, kKeyGroups> must_wait{};
  for (auto job = jobs_.begin(); job != jobs_.end() && parked_parts_ > 0; ++job) {
    for (const auto& part : (*job)->parts) {
      if (part->done) note_done(*part);
      if (part->stage != Part::Stage::Parked) continue;
      const std::uint16_t index = part->tasks.front().group;
      Group& owner = groups_[index];
      must_wait[index] |= owner.posted > 0 && owner.worker != part->worker;
      if (must_wait[index]) continue;
      --owner.parked;
      --parked_parts_;
      post(*job, part, turn);
    }
  }
}

void Replicated::collect(Turn& turn, bool all) {
  while (!jobs_.empty()) {
    const std::shared_ptr<Job> job = jobs_.front();
    const auto unfinished = [&] {
      return std::find_if(job->parts.begin(), job->parts.end(), [](const auto& part) { return !part->done; });
    };
    if (parked_parts_ > 0) post_parked(turn);
    if (const auto part = unfinished(); part != job->parts.end()) {
      if (!all) return;
      // The first job's parts are never parked by now: all that they could wait for is done.
      (*part)->done.wait(false);
      continue;
    }
    for (const auto& part : job->parts) note_done(*part);
    jobs_.pop_front();
    merge(*job, turn);
  }
}

void Replicated::merge(Job& job, Turn& turn) {
  std::vector<Produced> produced;
  for (const auto& part : job.parts) {
    std::move(part->produced.begin(), part->produced.end(), std::back_inserter(produced));
    for (const GroupTask& task : part->tasks) absorb(task);
  }
  backlog_rows_ -= job.batch.rows.size();
  std::stable_sort(produced.begin(), produced.end());
  if (workers_ && !job.parts.empty()) {
    const double latency = static_cast<double>(workers_->age_of(job.arrival)) / kSecond;
    load_->input_latency.add(latency, static_cast<double>(job.batch.rows.size()));
    load_->output_latency.add(latency, static_cast<double>(produced.size()));
  }
  turn.width = job.batch.width;
  const Timestamp arrival = std::exchange(turn.arrival, job.arrival);
  Emitter out(*this, wanted_, turn);
  for (const Produced& each : produced) {
    out.put(each.row.values());
    out.end_row();
  }
  out.send(job.watermark);
  turn.arrival = arrival;
}

void Replicated::absorb(const GroupTask& task) {
  Group& owner = groups_[task.group];
  owner.unmerged_rows -= static_cast<std::uint32_t>(task.rows.size());
  owner.earliest_timer = task.earliest_timer;
  owner.held = task.held;
  if (task.completes_save && owner.saving) take_snapshot(owner);
  counters_.unusable += task.counters.unusable;
  counters_.evicted += task.counters.evicted;
  counters_.dropped += task.counters.dropped;
  load_->service.add(task.service);
  load_->groups[task.group].rows += task.rows.size();
  load_->groups[task.group].busy += task.busy;
}

Timestamp Replicated::next_due() const {
  Timestamp due = Operator::next_due();
  if (!model_->has_timers()) return due;
  for (const auto& [index, each] : groups_) due = std::min(due, each.earliest_timer + 1);
  return due;
}

}  // namespace weir::operators
