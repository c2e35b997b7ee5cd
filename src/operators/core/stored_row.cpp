#include "operators/core/stored_row.h"

namespace weir::operators {

template <typename ValueAt>
void StoredRow::fill(std::size_t width, ValueAt value_at) {
  std::size_t text_bytes = 0;
  for (std::size_t i = 0; i < width; ++i) {
    if (const Value value = value_at(i); value.points()) text_bytes += value.as_text().size();
  }
  const std::size_t cells = width + (text_bytes + sizeof(Value) - 1) / sizeof(Value);
  if (cells > capacity_ || cells < capacity_ / 2) {
    cells_.reset(static_cast<Value*>(::operator new(cells * sizeof(Value))));
    capacity_ = static_cast<std::uint32_t>(cells);
  }
  width_ = static_cast<std::uint32_t>(width);
  char* text = reinterpret_cast<char*>(cells_.get() + width);
  for (std::size_t i = 0; i < width; ++i) {
    Value value = value_at(i);
    if (value.points()) {
      const std::size_t size = value.as_text().copy(text, value.as_text().size());
      value = Value::pointing(value.type(), {text, size});
      text += size;
    }
    cells_[i] = value;
  }
}

StoredRow::StoredRow(std::span<const Value> values) {
  fill(values.size(), [&](std::size_t i) { return values[i]; });
}

StoredRow::StoredRow(ByteReader& in, std::size_t width) {
  if (in.count() != width) in.fail();
  std::vector<Value> values(width);
  for (Value& value : values) value = read_value(in);
  *this = StoredRow(values);
}

void StoredRow::assign(const Batch& batch, std::size_t row, const ColumnList& columns) {
  fill(columns.size(), [&](std::size_t i) { return batch.columns[columns[i]][row]; });
}

void StoredRow::save(ByteWriter& out) const {
  out.varint(width_);
  for (const Value value : values()) write_value(out, value);
}

}  // namespace weir::operators
