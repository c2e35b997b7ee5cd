#include "operators/core/columns.h"

#include <algorithm>

#include "data/convert.h"
#include "operators/core/key.h"

namespace weir::operators {

ColumnId ColumnNames::add(std::string name) {
  // Names built from names could double at each step, so a long one ends in a hash of the whole.
  constexpr std::size_t kLongest = 400;
  if (name.size() > kLongest) {
    name = fmt::format("{}...{:x}", name.substr(0, name.rfind(' ', kLongest / 2) + 1), stable_hash(name));
  }
  names_.push_back(std::move(name));
  return size() - 1;
}

std::string ColumnNames::sql(const ExprPtr& expression) const {
  return expr::to_sql(*expression, [this](ColumnId id) { return names_[id]; });
}

std::string ColumnNames::sql(const Exprs& expressions) const {
  std::string text;
  for (const ExprPtr& expression : expressions) text += (text.empty() ? "" : ", ") + sql(expression);
  return text;
}

std::string ColumnNames::list(const ColumnList& columns) const {
  std::string text;
  for (const ColumnId id : columns) text += (text.empty() ? "" : ", ") + names_[id];
  return text;
}

ColumnList ColumnNames::sorted(ColumnList columns) const {
  std::sort(columns.begin(), columns.end(),
            [this](ColumnId a, ColumnId b) { return std::tie(names_[a], a) < std::tie(names_[b], b); });
  return columns;
}

bool contains(const ColumnList& columns, ColumnId id) {
  return std::find(columns.begin(), columns.end(), id) != columns.end();
}

void need(ColumnList& columns, ColumnId id) {
  if (!contains(columns, id)) columns.push_back(id);
}

void need(ColumnList& columns, const ColumnList& more) {
  for (const ColumnId id : more) need(columns, id);
}

void need(ColumnList& columns, const ExprPtr& expression) {
  if (expression) expr::collect_columns(*expression, columns);
}

void need(ColumnList& columns, const Exprs& expressions) {
  for (const ExprPtr& expression : expressions) need(columns, expression);
}

const Value** evaluate_all(const Exprs& expressions, const Batch& batch, expr::Context context) {
  auto* columns = context.arena.allocate<const Value*>(expressions.size());
  for (std::size_t i = 0; i < expressions.size(); ++i) {
    columns[i] = expressions[i] ? expr::evaluate(*expressions[i], batch, context) : nullptr;
  }
  return columns;
}

const Value* truth_of(const ExprPtr& condition, const Batch& batch, expr::Context context) {
  const Value* values = expr::evaluate(*condition, batch, context);
  auto* truths = context.arena.allocate<Value>(batch.rows);
  for (std::size_t row = 0; row < batch.rows; ++row) {
    const std::optional<bool> truth = to_bool(values[row]);
    if (!truth && !values[row].is_null()) ++context.unusable;
    truths[row] = truth ? Value::boolean(*truth) : Value();
  }
  return truths;
}

Batch empty_batch(std::size_t rows, std::uint32_t width, Arena& arena) {
  return {rows, arena.filled<const Value*>(width, nullptr)};
}

const Value* gather(const Value* column, const std::uint32_t* rows, std::size_t count, Arena& arena) {
  auto* values = arena.allocate<Value>(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = column[rows[i]];
  return values;
}

Batch gather(const Batch& batch, const ColumnList& columns, const std::uint32_t* rows, std::size_t count,
             std::uint32_t width, Arena& arena) {
  const Batch out = empty_batch(count, width, arena);
  for (const ColumnId id : columns) out.columns[id] = gather(batch.columns[id], rows, count, arena);
  return out;
}

}  // namespace weir::operators
