// Functions that evaluate an argument only for the rows that need it.
#include <algorithm>

#include "expr/scalar.h"

namespace weir::expr {
namespace {

using OpenRows = std::span<std::uint32_t>;

template <typename Predicate>
OpenRows retain(OpenRows rows, Predicate stays) {
  std::size_t kept = 0;
  for (const std::uint32_t row : rows) {
    rows[kept] = row;
    kept += stays(row) ? 1 : 0;
  }
  return rows.first(kept);
}

// `taken` is a subsequence of `rows`.
OpenRows without(OpenRows rows, Rows taken) {
  if (taken.empty()) return rows;
  std::size_t next = 0;
  return retain(rows, [&](std::uint32_t row) {
    const bool is_taken = next < taken.size() && taken[next] == row;
    next += is_taken ? 1 : 0;
    return !is_taken;
  });
}

// One false term settles an AND, and one true term an OR.
template <bool kSettling>
void evaluate_connective(const Expr& call, Evaluation& evaluation, Rows rows, Value* out) {
  for (const std::uint32_t row : rows) out[row] = Value::boolean(!kSettling);
  OpenRows open = evaluation.copy(rows);
  auto* scratch = evaluation.per_row<Value>();
  const Arena::Mark mark = evaluation.arena().mark();
  for (const ExprPtr& term : call.args) {
    const Operand values = evaluation.operand(*term, open, scratch);
    open = retain(open, [&](std::uint32_t row) {
      const Value truth = evaluation.condition(values[row]);
      const bool settles = !truth.is_null() && truth.as_bool() == kSettling;
      if (settles || truth.is_null()) out[row] = truth;
      return !settles;
    });
    evaluation.arena().rewind(mark);
    if (open.empty()) return;
  }
}

std::size_t keep_if_all(const Expr& call, Evaluation& evaluation, Rows rows, std::uint32_t* out) {
  for (const ExprPtr& term : call.args) {
    rows = {out, evaluation.keep(*term, rows, out)};
    if (rows.empty()) break;
  }
  return rows.size();
}

std::size_t keep_if_any(const Expr& call, Evaluation& evaluation, Rows rows, std::uint32_t* out) {
  OpenRows open = evaluation.copy(rows);
  auto* passed = evaluation.per_row<std::uint32_t>();
  for (const ExprPtr& term : call.args) {
    open = without(open, {passed, evaluation.keep(*term, open, passed)});
    if (open.empty()) break;
  }
  if (out != rows.data()) std::ranges::copy(rows, out);
  return without({out, rows.size()}, open).size();
}

void flatten(std::string_view name, std::vector<ExprPtr>& args) {
  std::vector<ExprPtr> terms;
  for (ExprPtr& arg : args) {
    if (function_name(*arg) == name)
      terms.insert(terms.end(), arg->args.begin(), arg->args.end());
    else
      terms.push_back(std::move(arg));
  }
  args = std::move(terms);
}

template <bool kIsOr>
Function connective() {
  return {.max_args = kAnyNumber,
          .evaluate = evaluate_connective<kIsOr>,
          .keep = kIsOr ? keep_if_any : keep_if_all,
          .expand = [](std::vector<ExprPtr>& args) -> Result<ExprPtr> {
            flatten(kIsOr ? "or" : "and", args);
            return args.empty() ? constant(Value::boolean(!kIsOr)) : nullptr;
          }};
}

void evaluate_case(const Expr& call, Evaluation& evaluation, Rows rows, Value* out) {
  OpenRows open = evaluation.copy(rows);
  auto* passed = evaluation.per_row<std::uint32_t>();
  for (std::size_t i = 0; i + 1 < call.args.size() && !open.empty(); i += 2) {
    const Rows taken(passed, evaluation.keep(*call.args[i], open, passed));
    evaluation.into(*call.args[i + 1], taken, out);
    open = without(open, taken);
  }
  evaluation.into(*call.args.back(), open, out);
}

Result<ExprPtr> supply_else(std::vector<ExprPtr>& args) {
  if (args.size() % 2 == 0) args.push_back(constant({}));
  return nullptr;
}

Result<ExprPtr> expand_case_of(std::vector<ExprPtr>& args) {
  std::vector<ExprPtr> branches(args.begin() + 1, args.end());
  for (std::size_t i = 0; i + 1 < branches.size(); i += 2)
    branches[i] = WEIR_TRY(call("=", {args[0], branches[i]}));
  return call("case", std::move(branches));
}

template <bool (Value::*kPassedOver)() const>
void evaluate_first(const Expr& call, Evaluation& evaluation, Rows rows, Value* out) {
  OpenRows open = evaluation.copy(rows);
  for (const ExprPtr& arg : call.args) {
    evaluation.into(*arg, open, out);
    open = retain(open, [&](std::uint32_t row) { return (out[row].*kPassedOver)(); });
    if (open.empty()) return;
  }
}

}  // namespace

void add_conditionals(Library& library) {
  library.define("and", connective<false>());
  library.define("or", connective<true>());
  library.add("not", [](bool truth) { return !truth; });
  library.add("is_true", [](Nullable value) { return to_bool(value) == true; });
  library.add("is_false", [](Nullable value) { return to_bool(value) == false; });
  library.define("case if",
                 {.min_args = 2, .max_args = kAnyNumber, .evaluate = evaluate_case, .expand = supply_else});
  library.define("case_of", {.min_args = 3, .max_args = kAnyNumber, .expand = expand_case_of});
  library.define("coalesce ifnull",
                 {.min_args = 1, .max_args = kAnyNumber, .evaluate = evaluate_first<&Value::is_null>});
  library.define("first_present",
                 {.min_args = 1, .max_args = kAnyNumber, .evaluate = evaluate_first<&Value::is_missing>});
}

}  // namespace weir::expr
