#pragma once

#include <memory>
#include <span>

#include "operators/core/columns.h"

namespace weir::operators {

// A row that outlives its batch: its values and their text, in one allocation.
class StoredRow {
 public:
  StoredRow() = default;
  StoredRow(const Batch& batch, std::size_t row, const ColumnList& columns) { assign(batch, row, columns); }
  explicit StoredRow(std::span<const Value> values);
  // A row of `width` values, or a failed reader.
  StoredRow(ByteReader& in, std::size_t width);

  // Reuses the allocation where it can.
  void assign(const Batch& batch, std::size_t row, const ColumnList& columns);
  void save(ByteWriter& out) const;

  std::span<const Value> values() const { return {cells_.get(), width_}; }
  Value operator[](std::size_t index) const { return cells_[index]; }
  std::size_t bytes() const { return sizeof(StoredRow) + capacity_ * sizeof(Value); }

 private:
  struct Free {
    void operator()(Value* cells) const { ::operator delete(cells); }
  };
  template <typename ValueAt>
  void fill(std::size_t width, ValueAt value_at);

  std::unique_ptr<Value[], Free> cells_;
  std::uint32_t width_ = 0;
  std::uint32_t capacity_ = 0;
};

}  // namespace weir::operators
