#pragma once

#include <optional>
#include <span>

#include "operators/core/operator.h"

// The operators that SQL calls by name in FROM, as in `FROM s, unnest(array) AS x`. Each gives any number
// of rows for a row of its input, with one more column.
namespace weir::operators {

struct TableCall {
  Exprs arguments;
  ColumnId result = 0;
  // How many rows a record has become, before this call and after it. It bounds what one message can cost.
  std::optional<ColumnId> spread_before;
  ColumnId spread = 0;
  bool keep_empty = false;  // In a LEFT JOIN: a row that would give none gives one, with NULL.
};

struct TableFunction {
  std::string_view name;
  std::size_t arity;
  std::string_view takes;  // Its arguments, in words.
  OperatorPtr (*make)(TableCall call);
};

std::span<const TableFunction> table_functions();
// Null if there is none of that name, which is in lower case.
const TableFunction* find_table_function(std::string_view name);

OperatorPtr make_unnest(TableCall call);

}  // namespace weir::operators
