#include "operators/relational/junction.h"

#include <algorithm>

namespace weir::operators {

bool Inlet::provides(ColumnId id) const {
  return std::any_of(columns_.begin(), columns_.end(),
                     [id](const Computed& each) { return each.output == id; });
}

void Inlet::prune(ColumnList& columns, const ColumnNames& names) {
  std::copy_if(columns.begin(), columns.end(), std::back_inserter(absent_),
               [this](ColumnId id) { return !provides(id); });
  std::erase_if(columns, [this](ColumnId id) { return contains(absent_, id); });
  Compute::prune(columns, names);
}

void Inlet::process(const Batch& batch, Timestamp watermark, Turn& turn) {
  watermark_ = std::max(watermark_, watermark);
  if (batch.rows > 0) {
    add_columns(batch, turn);
    const Value* nulls = turn.arena.filled(batch.rows, Value());
    for (const ColumnId id : absent_) batch.columns[id] = nulls;
  }
  emit(batch, watermark, turn);
}

void Inlet::finish(const Ending& ending, Turn& turn) {
  ending_ = ending;
  junction_.on_inlet_ended(turn);
}

void Inlet::resume(Timestamp clock) {
  watermark_ = std::min(watermark_, clock);  // The clock may have been put back.
  Compute::resume(clock);
}

Timestamp Inlet::next_due() const {
  const Timestamp due = Operator::next_due();
  return due > watermark_ ? due : kNever;  // Otherwise it is another inlet that holds things up.
}

std::unique_ptr<Inlet> Junction::make_inlet() {
  auto inlet = std::make_unique<Inlet>(*this);
  inlets_.push_back(inlet.get());
  return inlet;
}

void Junction::process(const Batch& batch, Timestamp, Turn& turn) {
  Timestamp lowest = kNever;
  for (const Inlet* inlet : inlets_) {
    if (!inlet->ending_) lowest = std::min(lowest, inlet->watermark_);
  }
  emit(batch, lowest, turn);
}

void Junction::on_inlet_ended(Turn& turn) {
  Ending all{kLongAgo, true};
  for (const Inlet* inlet : inlets_) {
    if (!inlet->ending_) return;
    all = {std::max(all.last_time, inlet->ending_->last_time), all.complete && inlet->ending_->complete};
  }
  finish(all, turn);
}

}  // namespace weir::operators
