#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "data/arena.h"
#include "data/batch.h"
#include "data/owned_value.h"
#include "data/path.h"

namespace weir::expr {

inline constexpr std::uint32_t kMaxSize = 250'000;
inline constexpr std::uint32_t kMaxHeight = 1100;
inline constexpr std::size_t kMaxValueBytes = std::size_t{16} << 20;

struct Expr;
struct Function;
struct Prepared;
using ExprPtr = std::shared_ptr<const Expr>;

// A compiled expression: immutable, so threads and other expressions share it.
struct Expr {
  enum class Kind { Constant, Column, Call };
  Kind kind = Kind::Constant;
  OwnedValue constant;
  ColumnId column = 0;
  const Function* function = nullptr;
  std::vector<ExprPtr> args;
  std::shared_ptr<const Prepared> prepared;  // What the function worked out from constant arguments.
  std::uint32_t size = 1;                    // Nodes, counting a shared one each time.
  std::uint32_t height = 1;
};

ExprPtr constant(Value value);
ExprPtr column(ColumnId id);
// Folds constants, checks the arguments, and refuses an expression past the limits on size and height.
// Operators go by these names: and, or (both of any arity, flattened), not, =, <>, <, <=, >, >=, +, -, in.
// BETWEEN is an `and`. first_present(a, b) is b where a is missing, else a.
Result<ExprPtr> call(std::string_view name, std::vector<ExprPtr> args, Span span = {});
Result<ExprPtr> member(ExprPtr base, const PathStep& step);

// Empty unless it is a call.
std::string_view function_name(const Expr& expr);
bool equal(const Expr& a, const Expr& b);
// The work for one row, roughly in comparisons.
std::uint64_t cost(const Expr& expr);
// Adds the columns that it reads and `out` lacks.
void collect_columns(const Expr& expr, std::vector<ColumnId>& out);
// Replaces, from the top down, each part for which `replacement` gives an expression.
Result<ExprPtr> rewrite(const ExprPtr& expr, const std::function<ExprPtr(const Expr&)>& replacement);
// As SQL. Different expressions give different text.
std::string to_sql(const Expr& expr, const std::function<std::string(ColumnId)>& column_name);

struct Context {
  Arena& arena;
  std::uint64_t& unusable;                       // Counts the values that could not be used and gave NULL.
  std::size_t max_value_bytes = kMaxValueBytes;  // A function's longer result is unusable.
};

// One value per row, valid as long as the batch and the arena. Only the CASE branch that a row takes is
// evaluated for it.
const Value* evaluate(const Expr& expr, const Batch& batch, Context context);
// Writes the indexes of the rows for which it is true, and returns how many. `out` has room for every row.
std::size_t select(const Expr& condition, const Batch& batch, Context context, std::uint32_t* out);

}  // namespace weir::expr
