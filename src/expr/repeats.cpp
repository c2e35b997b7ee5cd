#include "expr/repeats.h"

#include <algorithm>
#include <cstring>

#include "expr/function.h"

namespace weir::expr {
namespace {

constexpr std::size_t kFewestRowsWithRuns = 8;
constexpr int kLevelsToAContainer = 3;

// Text is the same only if it is in the same place.
bool is_copy(Value a, Value b) { return std::memcmp(&a, &b, sizeof a) == 0; }

bool reads_repeated_container(const Expr& call, const Batch& batch, Rows rows) {
  const Expr* first = &call;
  for (int level = 0; level < kLevelsToAContainer && !first->args.empty(); ++level)
    first = first->args[0].get();
  if (first->kind != Expr::Kind::Column) return false;
  const Value* values = batch.columns[first->column];
  const auto repeats = [&](std::size_t i) {
    return values[rows[i]].is(Type::Json) && is_copy(values[rows[i]], values[rows[i + 1]]);
  };
  return repeats(0) || repeats(rows.size() / 2);
}

}  // namespace

bool evaluate_once_per_run(const Expr& call, const Batch& batch, Context context, Rows rows, Value* out) {
  if (rows.size() < kFewestRowsWithRuns || !reads_repeated_container(call, batch, rows)) return false;
  std::vector<ColumnId> read;
  collect_columns(call, read);
  std::vector<std::uint32_t> firsts;
  for (const std::uint32_t row : rows) {
    const auto agrees = [&](ColumnId id) {
      return is_copy(batch.columns[id][row], batch.columns[id][firsts.back()]);
    };
    if (firsts.empty() || !std::ranges::all_of(read, agrees)) firsts.push_back(row);
  }
  if (2 * firsts.size() > rows.size()) return false;

  std::uint64_t unusable = 0;
  Evaluation evaluation(batch, {context.arena, unusable, context.max_value_bytes});
  call.function->evaluate(call, evaluation, firsts, out);
  if (unusable > 0) return false;  // Each row must be counted.
  auto first = firsts.begin();
  for (const std::uint32_t row : rows) {
    if (first + 1 != firsts.end() && first[1] == row) ++first;
    out[row] = out[*first];
  }
  return true;
}

}  // namespace weir::expr
