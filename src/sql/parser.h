#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sql/ast.h"

namespace weir::sql {

inline constexpr std::size_t kMaxSqlBytes = std::size_t{16} << 20;
// These bound the height of the tree, so everything that walks it may recurse. Brackets, calls, subqueries
// and joins nest; `a + b + c` only grows taller; a run of ANDs or ORs, or an IN list, is one level.
inline constexpr int kMaxNesting = 200;
inline constexpr int kMaxExpressionHeight = 1024;

Result<std::vector<Statement>> parse_statements(std::string_view text);
Result<ExprPtr> parse_expression(std::string_view text);

// The message and, if the error has a span, `origin`, line and column, the line with a caret under it, and
// the hint.
std::string describe_error(const Error& error, std::string_view text, std::string_view origin);

}  // namespace weir::sql
