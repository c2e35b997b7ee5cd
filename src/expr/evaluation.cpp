#include "expr/evaluation.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "data/convert.h"
#include "expr/function.h"
#include "expr/repeats.h"

namespace weir::expr {
namespace {

constexpr auto kFirstRows = [] {
  std::array<std::uint32_t, 8192> rows{};
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}();

Rows all_rows(std::size_t count, Arena& arena) {
  if (count <= kFirstRows.size()) return {kFirstRows.data(), count};
  auto* rows = arena.allocate<std::uint32_t>(count);
  std::iota(rows, rows + count, 0);
  return {rows, count};
}

}  // namespace

void Evaluation::into(const Expr& expr, Rows rows, Value* out) {
  if (rows.empty()) return;
  if (expr.kind == Expr::Kind::Call) {
    if (!evaluate_once_per_run(expr, batch_, context_, rows, out))
      expr.function->evaluate(expr, *this, rows, out);
    return;
  }
  const Operand values = operand(expr, rows);
  for (const std::uint32_t row : rows) out[row] = values[row];
}

Operand Evaluation::operand(const Expr& expr, Rows rows, Value* scratch) {
  if (expr.kind == Expr::Kind::Constant) return {arena().filled(1, expr.constant.get()), 0};
  if (expr.kind == Expr::Kind::Column) return {batch_.columns[expr.column], UINT32_MAX};
  Value* out = scratch != nullptr ? scratch : per_row<Value>();
  into(expr, rows, out);
  return {out, UINT32_MAX};
}

std::span<const Operand> Evaluation::operands(const Expr& call, Rows rows, Value* out) {
  auto* all = arena().allocate<Operand>(call.args.size());
  for (std::size_t i = 0; i < call.args.size(); ++i) {
    all[i] = operand(*call.args[i], rows, out);
    if (all[i].values == out) out = nullptr;
  }
  return {all, call.args.size()};
}

std::size_t Evaluation::keep(const Expr& condition, Rows rows, std::uint32_t* out) {
  if (rows.empty()) return 0;
  const Arena::Mark mark = arena().mark();
  std::size_t kept = 0;
  if (condition.kind == Expr::Kind::Call && condition.function->keep != nullptr) {
    kept = condition.function->keep(condition, *this, rows, out);
  } else {
    const Operand values = operand(condition, rows);
    for (const std::uint32_t row : rows) {
      out[kept] = row;
      kept += this->condition(values[row]).is_true() ? 1 : 0;
    }
  }
  arena().rewind(mark);
  return kept;
}

std::span<std::uint32_t> Evaluation::copy(Rows rows) {
  auto* copied = arena().allocate<std::uint32_t>(rows.size());
  std::ranges::copy(rows, copied);
  return {copied, rows.size()};
}

std::string& Evaluation::buffer() {
  thread_local std::string text;
  text.clear();
  return text;
}

Value Evaluation::make(Type type, std::string_view bytes) const {
  return fits(bytes.size()) ? Value::pointing(type, arena().copy(bytes)) : unusable();
}

Value Evaluation::coerce_to_condition(Value value) const {
  if (value.is_null()) return {};
  const std::optional<bool> truth = to_bool(value);
  return truth ? Value::boolean(*truth) : unusable();
}

const Value* evaluate(const Expr& expr, const Batch& batch, Context context) {
  if (expr.kind == Expr::Kind::Column) return batch.columns[expr.column];
  Evaluation evaluation(batch, context);
  auto* out = evaluation.per_row<Value>();
  evaluation.into(expr, all_rows(batch.rows, context.arena), out);
  return out;
}

std::size_t select(const Expr& condition, const Batch& batch, Context context, std::uint32_t* out) {
  return Evaluation(batch, context).keep(condition, all_rows(batch.rows, context.arena), out);
}

}  // namespace weir::expr
