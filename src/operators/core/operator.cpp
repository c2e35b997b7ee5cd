#include "operators/core/operator.h"

namespace weir::operators {

void Operator::finish(const Ending& ending, Turn& turn) {
  if (next_) next_->finish(ending, turn);
}

void Operator::resume(Timestamp clock) {
  if (next_) next_->resume(clock);
}

void Operator::emit(const Batch& batch, Timestamp watermark, Turn& turn) {
  counters_.rows_out += batch.rows;
  const Arena::Mark mark = turn.arena.mark();
  next_->push(batch, watermark, turn);
  turn.arena.rewind(mark);
}

}  // namespace weir::operators
