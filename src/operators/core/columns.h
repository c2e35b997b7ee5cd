#pragma once

#include <string>
#include <vector>

#include "expr/expr.h"

namespace weir::operators {

using expr::ExprPtr;
using Exprs = std::vector<ExprPtr>;
using ColumnList = std::vector<ColumnId>;

// A plan's columns. Each is named for what it holds, so two plans that compute the same thing read the same.
class ColumnNames {
 public:
  ColumnId add(std::string name);
  std::uint32_t size() const { return static_cast<std::uint32_t>(names_.size()); }
  const std::string& of(ColumnId id) const { return names_[id]; }

  std::string sql(const ExprPtr& expression) const;
  std::string sql(const Exprs& expressions) const;
  std::string list(const ColumnList& columns) const;
  // By name, which keeps stored rows in one order however the query lists its columns.
  ColumnList sorted(ColumnList columns) const;

 private:
  std::vector<std::string> names_;
};

bool contains(const ColumnList& columns, ColumnId id);
void need(ColumnList& columns, ColumnId id);
void need(ColumnList& columns, const ColumnList& more);
void need(ColumnList& columns, const ExprPtr& expression);  // May be null.
void need(ColumnList& columns, const Exprs& expressions);

// A column for each expression; null for a null expression.
const Value** evaluate_all(const Exprs& expressions, const Batch& batch, expr::Context context);
// A Bool or NULL for each row.
const Value* truth_of(const ExprPtr& condition, const Batch& batch, expr::Context context);
const Value* gather(const Value* column, const std::uint32_t* rows, std::size_t count, Arena& arena);
// The given rows of the given columns.
Batch gather(const Batch& batch, const ColumnList& columns, const std::uint32_t* rows, std::size_t count,
             std::uint32_t width, Arena& arena);
Batch empty_batch(std::size_t rows, std::uint32_t width, Arena& arena);

}  // namespace weir::operators
