#pragma once

#include <span>

#include "operators/core/operator.h"

namespace weir::operators {

// Gathers the rows that an operator makes one at a time into batches for the next, in bounded memory.
class Emitter {
 public:
  // Each row is one put() for each of `columns`, in that order.
  Emitter(Operator& from, const ColumnList& columns, Turn& turn)
      : from_(from), columns_(columns), turn_(turn) {}
  ~Emitter();

  // Copies its text, so the state that it came from may go.
  void put(Value value) {
    if (!cells_) start_batch();
    cells_[column_++ * capacity_ + rows_] = arena_->copy(value);
    if (value.points()) text_bytes_ += value.as_text().size();
  }
  void put(std::span<const Value> values) {
    for (const Value value : values) put(value);
  }
  void put(const Batch& batch, std::size_t row, const ColumnList& columns) {
    for (const ColumnId id : columns) put(batch.columns[id][row]);
  }
  void put_nulls(std::size_t count) {
    while (count-- > 0) put(Value());
  }
  void end_row() {
    column_ = 0;
    if (++rows_ == capacity_ || text_bytes_ > kBatchTextBytes) send(kLongAgo);
  }
  // Sends the rows so far, and the watermark.
  void send(Timestamp watermark);

  Turn& turn() { return turn_; }

 private:
  static constexpr std::size_t kBatchTextBytes = std::size_t{1} << 20;
  void start_batch();

  Operator& from_;
  const ColumnList& columns_;
  Turn& turn_;
  std::unique_ptr<Arena> arena_;
  Value* cells_ = nullptr;
  std::size_t capacity_ = 16;
  std::size_t rows_ = 0;
  std::size_t column_ = 0;
  std::size_t text_bytes_ = 0;
};

}  // namespace weir::operators
