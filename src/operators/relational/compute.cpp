#include "operators/relational/compute.h"

namespace weir::operators {

void Compute::prune(ColumnList& columns, const ColumnNames&) {
  std::erase_if(columns_, [&](const Computed& each) { return std::erase(columns, each.output) == 0; });
  for (const Computed& each : columns_) need(columns, each.value);
}

std::string Compute::describe(const ColumnNames& names) const {
  ColumnList outputs;
  for (const Computed& each : columns_) outputs.push_back(each.output);
  std::string text;
  for (const ColumnId id : names.sorted(outputs)) {
    for (const Computed& each : columns_) {
      if (each.output != id) continue;
      const std::string value = names.sql(each.value);
      text += (text.empty() ? " " : ", ") + (value == names.of(id) ? value : value + " as " + names.of(id));
    }
  }
  return "compute" + text;
}

void Compute::add_columns(const Batch& batch, Turn& turn) {
  for (const Computed& each : columns_)
    batch.columns[each.output] = expr::evaluate(*each.value, batch, context(turn));
}

void Compute::process(const Batch& batch, Timestamp watermark, Turn& turn) {
  if (batch.rows > 0) add_columns(batch, turn);
  emit(batch, watermark, turn);
}

}  // namespace weir::operators
