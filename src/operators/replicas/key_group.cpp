#include "operators/replicas/key_group.h"

namespace weir::operators {

KeyGroup::KeyGroup(std::unique_ptr<KeyedOperator> keyed, const ColumnList& inputs, const ColumnList& outputs)
    : keyed_(std::move(keyed)), inputs_(inputs), outputs_(outputs) {
  keyed_->connect(this);
}

void KeyGroup::process(const Batch& batch, Timestamp, Turn&) {
  for (std::size_t row = 0; row < batch.rows; ++row)
    out_->push_back({time_, by_timer_, cause_, StoredRow(batch, row, outputs_)});
}

// Rows and timers are taken one at a time, which is how each output's cause is known.
void KeyGroup::run(const SharedBatch& batch, GroupTask& task, std::vector<Produced>& out,
                   const Workers* workers, Turn& turn) {
  const auto seconds = [workers] { return workers ? static_cast<double>(workers->now_ns()) / 1e9 : 0.0; };
  const Counters before = keyed_->counters();
  const double start = seconds();
  double last = start;
  out_ = &out;
  turn.width = batch.width;
  for (const std::uint32_t row : task.rows) {
    if (keyed_->takes_rows_in_time_order()) fire_timers(batch.times[row], task.group, turn);
    std::tie(time_, by_timer_, cause_) = std::tuple(batch.times[row], false, row);
    push_row(batch.rows[row], turn);
    const double now = seconds();
    task.service.add(now - std::exchange(last, now));
  }
  fire_timers(batch.horizon, task.group, turn);
  task.busy = seconds() - start;
  if (std::size_t all = SIZE_MAX; task.completes_save) keyed_->continue_save(all);

  const Counters& after = keyed_->counters();
  task.counters = {0, 0, after.unusable - before.unusable, after.evicted - before.evicted,
                   after.dropped - before.dropped};
  task.earliest_timer = keyed_->earliest_timer();
  task.held = keyed_->held();
}

void KeyGroup::fire_timers(Timestamp before, std::uint16_t group, Turn& turn) {
  while (keyed_->earliest_timer() < before) {
    std::tie(time_, by_timer_, cause_) = std::tuple(keyed_->earliest_timer(), true, group);
    keyed_->push({}, time_ + 1, turn);
  }
}

void KeyGroup::push_row(const StoredRow& row, Turn& turn) {
  const Arena::Mark mark = turn.arena.mark();
  const Batch batch = empty_batch(1, turn.width, turn.arena);
  for (std::size_t i = 0; i < inputs_.size(); ++i) batch.columns[inputs_[i]] = &row.values()[i];
  keyed_->push(batch, kLongAgo, turn);
  turn.arena.rewind(mark);
}

}  // namespace weir::operators
