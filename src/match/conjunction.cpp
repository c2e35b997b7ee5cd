#include "match/conjunction.h"

#include <algorithm>
#include <span>

namespace weir::match {
namespace {

using expr::Expr;
using expr::ExprPtr;
using Alternatives = std::vector<Conjunction>;

// Several branches of an OR can pass at once, and each then evaluates what is ANDed with it.
constexpr std::size_t kMaxMultipliedBranches = 16;

bool is_indexable(const ExprPtr& constant) {
  const Value value = constant->constant.get();
  return value.is_number() || value.is(Type::Text) || value.is(Type::Bool);
}

bool compares_column_with_constants(const Expr& term) {
  return term.args.size() >= 2 && term.args[0]->kind == Expr::Kind::Column &&
         std::all_of(term.args.begin() + 1, term.args.end(), is_indexable);
}

// Below 2^53 a double holds the bound exactly, and rounding the event's number cannot cross it.
std::optional<Range> range_of(const Expr& term) {
  const std::string_view name = function_name(term);
  const Value bound = term.args[1]->constant.get();
  if (!bound.is_number() || std::abs(bound.as_number()) >= 0x1p53) return std::nullopt;
  Range range{term.args[0]->column};
  if (name == ">=")
    range.low = bound.as_number();
  else if (name == ">")
    range.low = std::nextafter(bound.as_number(), kUnbounded);
  else if (name == "<=")
    range.high = bound.as_number();
  else if (name == "<")
    range.high = std::nextafter(bound.as_number(), -kUnbounded);
  else
    return std::nullopt;
  return range;
}

// False if there is no room for it.
bool add_range(Conjunction& to, Range range) {
  const auto same = std::ranges::find(to.ranges, range.attribute, &Range::attribute);
  if (same != to.ranges.end())
    *same = {range.attribute, std::max(same->low, range.low), std::min(same->high, range.high)};
  else if (to.ranges.size() < kMaxRanges)
    to.ranges.push_back(range);
  else
    return false;
  return true;
}

bool add_predicate(Conjunction& to, const ExprPtr& term) {
  if (!compares_column_with_constants(*term)) return false;
  if (const std::optional<Range> range = range_of(*term)) return add_range(to, *range);
  if (function_name(*term) != "=" || to.equalities.size() == kMaxEqualities) return false;
  to.equalities.push_back({term->args[0]->column, term->args[1]->constant.get()});
  return true;
}

bool has_equality(const Conjunction& conjunction) { return !conjunction.equalities.empty(); }
bool has_predicate(const Conjunction& conjunction) {
  return has_equality(conjunction) || !conjunction.ranges.empty();
}

// Empty unless it is an IN or an OR with something to index in every branch.
Alternatives branches_of(const ExprPtr& term) {
  Alternatives branches;
  if (function_name(*term) == "in" && compares_column_with_constants(*term)) {
    for (std::size_t i = 1; i < term->args.size(); ++i)
      branches.push_back({.equalities = {{term->args[0]->column, term->args[i]->constant.get()}}});
  } else if (function_name(*term) == "or") {
    for (const ExprPtr& branch : term->args) {
      for (Conjunction& each : split_into_conjunctions(branch)) {
        if (!has_predicate(each)) return {};
        branches.push_back(std::move(each));
      }
    }
  }
  return branches;
}

// Whether filing an entry once for each branch gives it a better access predicate than `common` has.
bool is_worth_multiplying(const Alternatives& branches, const Conjunction& common, bool alone) {
  if (branches.empty()) return false;
  const bool all_equalities = std::ranges::all_of(branches, has_equality);
  const bool plain_values = all_equalities && std::ranges::all_of(branches, [&](const Conjunction& branch) {
                              return branch.equalities[0].attribute == branches[0].equalities[0].attribute &&
                                     branch.equalities.size() == 1 && branch.ranges.empty() && !branch.rest;
                            });
  const bool few = branches.size() <= kMaxMultipliedBranches;
  if (alone || (plain_values && (few || !has_equality(common)))) return true;
  return few && (all_equalities ? !has_equality(common) : !has_predicate(common));
}

// `whole` stands in for any predicate that does not fit.
void merge_into(Conjunction& branch, const Conjunction& common, const ExprPtr& whole) {
  bool fits = branch.equalities.size() + common.equalities.size() <= kMaxEqualities;
  if (fits)
    branch.equalities.insert(branch.equalities.end(), common.equalities.begin(), common.equalities.end());
  for (const Range& range : common.ranges) fits = add_range(branch, range) && fits;
  branch.rest = fits ? conjoin({branch.rest, common.rest}) : whole;
}

}  // namespace

ExprPtr conjoin(std::vector<ExprPtr> terms) {
  std::erase(terms, nullptr);
  if (terms.size() < 2) return terms.empty() ? nullptr : terms[0];
  // They are distinct parts of one expression, so together they are within its limits.
  return expr::call("and", std::move(terms)).value();
}

std::vector<Conjunction> split_into_conjunctions(const ExprPtr& condition) {
  const std::span<const ExprPtr> terms =
      function_name(*condition) == "and" ? condition->args : std::span(&condition, 1);
  Conjunction common;
  std::vector<ExprPtr> others;
  for (const ExprPtr& term : terms)
    if (!add_predicate(common, term)) others.push_back(term);

  Alternatives branches;
  for (ExprPtr& term : others) {
    branches = branches_of(term);
    if (is_worth_multiplying(branches, common, terms.size() == 1)) {
      term = nullptr;
      break;
    }
    branches.clear();
  }
  common.rest = conjoin(std::move(others));
  if (branches.empty()) return {std::move(common)};
  for (Conjunction& branch : branches) merge_into(branch, common, condition);
  return branches;
}

}  // namespace weir::match
