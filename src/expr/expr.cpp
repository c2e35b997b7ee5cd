#include "expr/expr.h"

#include <algorithm>

#include "base/text.h"
#include "expr/function.h"

namespace weir::expr {
namespace {

// A longer constant result is worked out when it is needed, under the limits that hold then.
constexpr std::size_t kMaxFoldedBytes = 4096;
// Nor is a costly function of long constants worked out early: it stays, for a limit on cost to see.
constexpr std::uint64_t kMaxFoldedCostTimesBytes = 1 << 18;

std::string describe_arity(const Function& function) {
  const std::size_t least = function.min_args, most = function.max_args;
  const char* plural = (most == kAnyNumber ? least : most) == 1 ? "" : "s";
  if (most == kAnyNumber) return fmt::format("at least {} argument{}", least, plural);
  if (least == most) return fmt::format("{} argument{}", least, plural);
  return fmt::format("{} {} {} argument{}", least, most == least + 1 ? "or" : "to", most, plural);
}

Result<void> measure(Expr& expr) {
  for (const ExprPtr& arg : expr.args) {
    expr.size += arg->size;
    expr.height = std::max(expr.height, arg->height + 1);
    if (expr.size > kMaxSize) return fail("this expression has more than {} parts", kMaxSize);
  }
  if (expr.height > kMaxHeight) return fail("this expression is more than {} operations deep", kMaxHeight);
  return {};
}

// One that meets an unusable value stays a call, so that each row counts it.
ExprPtr fold(ExprPtr expr) {
  if (!std::ranges::all_of(expr->args, [](const ExprPtr& arg) { return arg->kind == Expr::Kind::Constant; }))
    return expr;
  std::uint64_t bytes = 0;
  for (const ExprPtr& arg : expr->args) {
    const Value value = arg->constant.get();
    if (value.is(Type::Text) || value.is(Type::Bytes) || value.is(Type::Json))
      bytes += value.as_text().size();
  }
  if (cost(*expr) > kGeneratingCost && cost(*expr) * bytes > kMaxFoldedCostTimesBytes) return expr;
  thread_local Arena arena;
  arena.reset();
  std::uint64_t unusable = 0;
  const Value value = *evaluate(*expr, {.rows = 1}, {arena, unusable, kMaxFoldedBytes});
  return unusable == 0 ? constant(value) : expr;
}

Result<ExprPtr> build_call(std::string_view name, std::vector<ExprPtr> args) {
  const Function* function = Library::standard().find(name);
  if (function == nullptr)
    return fail_at({}, fmt::format("there is no function named '{}'", name),
                   suggest(name, Library::standard().names()));
  if (args.size() < function->min_args || args.size() > function->max_args)
    return fail("{}() takes {}, not {}", name, describe_arity(*function), args.size());
  if (function->expand != nullptr) {
    if (ExprPtr other = WEIR_TRY(function->expand(args))) return other;
  }
  auto expr = std::make_shared<Expr>();
  expr->kind = Expr::Kind::Call;
  expr->function = function;
  expr->args = std::move(args);
  WEIR_TRY(measure(*expr));
  if (function->prepare != nullptr) WEIR_TRY(function->prepare(*expr));
  return fold(std::move(expr));
}

bool identical(Value a, Value b) {
  if (a.type() != b.type()) return false;
  return a.points() ? a.as_text() == b.as_text() : a.as_int() == b.as_int() && a.months() == b.months();
}

// Whether it was not marked before.
bool mark_column(std::vector<char>& seen, ColumnId id) {
  if (id >= seen.size()) seen.resize(2 * std::size_t{id} + 1);
  return std::exchange(seen[id], 1) == 0;
}

void add_columns(const Expr& expr, std::vector<char>& seen, std::vector<ColumnId>& out) {
  if (expr.kind == Expr::Kind::Column && mark_column(seen, expr.column)) out.push_back(expr.column);
  for (const ExprPtr& arg : expr.args) add_columns(*arg, seen, out);
}

}  // namespace

ExprPtr constant(Value value) {
  auto expr = std::make_shared<Expr>();
  expr->constant.assign(value);
  return expr;
}

ExprPtr column(ColumnId id) {
  auto expr = std::make_shared<Expr>();
  expr->kind = Expr::Kind::Column;
  expr->column = id;
  return expr;
}

Result<ExprPtr> call(std::string_view name, std::vector<ExprPtr> args, Span span) {
  Result<ExprPtr> built = build_call(name, std::move(args));
  if (!built) built.error().span = span.length == 0 ? std::nullopt : std::optional(span);
  return built;
}

Result<ExprPtr> member(ExprPtr base, const PathStep& step) {
  const Value key = step.index ? Value::integer(*step.index) : Value::text(step.name);
  return call(step.index || step.exact ? "[]" : ".", {std::move(base), constant(key)});
}

std::string_view function_name(const Expr& expr) {
  return expr.kind == Expr::Kind::Call ? expr.function->name : std::string_view();
}

bool equal(const Expr& a, const Expr& b) {
  if (&a == &b) return true;
  if (a.kind != b.kind || a.size != b.size) return false;
  if (a.kind == Expr::Kind::Constant) return identical(a.constant.get(), b.constant.get());
  return a.column == b.column && function_name(a) == function_name(b) &&
         std::ranges::equal(a.args, b.args, [](const ExprPtr& x, const ExprPtr& y) { return equal(*x, *y); });
}

std::uint64_t cost(const Expr& expr) {
  if (expr.kind != Expr::Kind::Call) return 0;
  std::uint64_t total =
      expr.function->cost + expr.args.size() / 8 + (expr.prepared ? expr.prepared->cost : 0);
  for (const ExprPtr& arg : expr.args) total += cost(*arg);
  return total;
}

void collect_columns(const Expr& expr, std::vector<ColumnId>& out) {
  if (expr.kind == Expr::Kind::Constant) return;
  if (expr.kind == Expr::Kind::Column) {
    if (std::ranges::find(out, expr.column) == out.end()) out.push_back(expr.column);
    return;
  }
  std::vector<char> seen;
  for (const ColumnId id : out) mark_column(seen, id);
  add_columns(expr, seen, out);
}

Result<ExprPtr> rewrite(const ExprPtr& expr, const std::function<ExprPtr(const Expr&)>& replacement) {
  if (ExprPtr replaced = replacement(*expr)) return replaced;
  std::vector<ExprPtr> args;
  args.reserve(expr->args.size());
  for (const ExprPtr& arg : expr->args) args.push_back(WEIR_TRY(rewrite(arg, replacement)));
  if (args == expr->args) return expr;
  return call(function_name(*expr), std::move(args));
}

}  // namespace weir::expr
