#include "operators/core/emitter.h"

namespace weir::operators {

Emitter::~Emitter() {
  if (arena_) turn_.spare_arenas.push_back(std::move(arena_));
}

void Emitter::start_batch() {
  if (!arena_ && turn_.spare_arenas.empty()) {
    arena_ = std::make_unique<Arena>();
  } else if (!arena_) {
    arena_ = std::move(turn_.spare_arenas.back());
    turn_.spare_arenas.pop_back();
  }
  arena_->reset();
  cells_ = arena_->allocate<Value>(columns_.size() * capacity_);
}

void Emitter::send(Timestamp watermark) {
  if (rows_ == 0) return from_.emit({}, watermark, turn_);
  if (!cells_) start_batch();
  const Batch batch = empty_batch(rows_, turn_.width, *arena_);
  for (std::size_t i = 0; i < columns_.size(); ++i) batch.columns[columns_[i]] = cells_ + i * capacity_;
  from_.emit(batch, watermark, turn_);
  // Just off a power of two, so that a row's cells do not compete for one cache set.
  if (rows_ == capacity_) capacity_ = kBatchRows - 4;
  rows_ = text_bytes_ = 0;
  cells_ = nullptr;
}

}  // namespace weir::operators
