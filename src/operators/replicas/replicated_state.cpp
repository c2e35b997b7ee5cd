// The half of Replicated that saves, loads and measures. Its snapshots are those of the plain operator.
#include "base/check.h"
#include "operators/replicas/replicated.h"

namespace weir::operators {

void Replicated::resume(Timestamp clock) {
  WEIR_CHECK(!is_busy());
  model_->resume(clock);
  for (auto& [index, each] : groups_) each.state->keyed().resume(clock);
  Operator::resume(clock);
}

void Replicated::begin_save(Snapshot& into) {
  WEIR_CHECK(!is_busy());
  into.shared = model_->shared_state();
  saving_ = &into;
  for (auto& [index, each] : groups_) {
    each.state->snapshot = {};
    each.state->keyed().begin_save(each.state->snapshot);
    each.saving = true;
  }
}

void Replicated::take_snapshot(Group& group) {
  saving_->groups.merge(group.state->snapshot.groups);
  group.saving = false;
}

// A group that is never idle is saved by its worker, with its next task.
bool Replicated::continue_save(std::size_t& budget) {
  bool done = true;
  for (auto& [index, each] : groups_) {
    if (each.saving && each.posted == 0 && each.state->keyed().continue_save(budget)) take_snapshot(each);
    done &= !each.saving;
  }
  if (done) saving_ = nullptr;
  return done;
}

bool Replicated::load(const Snapshot& snapshot) {
  if (!model_->load({snapshot.shared, {}})) return false;
  for (const auto& [index, bytes] : snapshot.groups) {
    if (index >= kKeyGroups) return false;
    Group& loaded = group(index);
    if (!loaded.state->keyed().load({snapshot.shared, {{index, bytes}}})) return false;
    loaded.earliest_timer = loaded.state->keyed().earliest_timer();
    loaded.held = loaded.state->keyed().held();
  }
  return true;
}

std::size_t Replicated::held() const {
  std::size_t keys = 0;
  for (const auto& [index, each] : groups_) keys += each.held;
  return keys;
}

std::vector<const KeyedOperator*> Replicated::instances() const {
  wait_for_workers();
  std::vector<const KeyedOperator*> all;
  all.reserve(groups_.size());
  for (const auto& [index, each] : groups_) all.push_back(&each.state->keyed());
  return all;
}

// Rows of one batch came together, as far as the replicas can tell.
void Replicated::measure_arrivals(std::size_t rows) {
  if (!workers_ || rows == 0) return;
  const std::int64_t now = workers_->now_ns(), last = std::exchange(last_arrival_ns_, now);
  load_->gaps.add(last == 0 ? 0 : static_cast<double>(now - last) / 1e9);
  load_->gaps.add(0, static_cast<double>(rows - 1));
}

Load Replicated::take_load() { return std::exchange(*load_, {}); }

Micros Replicated::backlog_age() const {
  return jobs_.empty() || !workers_ ? 0 : workers_->age_of(jobs_.front()->arrival);
}

}  // namespace weir::operators
