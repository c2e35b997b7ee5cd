#pragma once

#include <cstdint>

#include "data/value.h"

namespace weir {

// A plan numbers all of its columns, and the number is the column's slot in every batch.
using ColumnId = std::uint32_t;

// Rows by column. A view: its memory belongs to the turn's Arena and input, so it is cheap to pass on
// and must not be kept. A column that nothing downstream reads may be null.
struct Batch {
  std::size_t rows = 0;
  const Value** columns = nullptr;
};

}  // namespace weir
