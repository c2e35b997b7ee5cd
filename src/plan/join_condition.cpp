#include "plan/join_condition.h"

#include <algorithm>

#include "plan/arguments.h"

namespace weir::plan {
namespace {

// So many of the left time, so many of the right, and a constant.
struct TimeSum {
  int left = 0;
  int right = 0;
  Micros offset = 0;

  TimeSum plus(const TimeSum& other, int sign) const {
    return {left + sign * other.left, right + sign * other.right,
            std::clamp(offset + sign * other.offset, -kMaxDuration, kMaxDuration)};
  }
};

std::optional<TimeSum> as_time_sum(const expr::Expr& value, const JoinSides& sides) {
  if (value.kind == expr::Expr::Kind::Column) {
    if (operators::contains(sides.left_times, value.column)) return TimeSum{1, 0, 0};
    if (operators::contains(sides.right_times, value.column)) return TimeSum{0, 1, 0};
  }
  if (const std::optional<Micros> offset = as_duration(value.constant.get())) return TimeSum{0, 0, *offset};
  const std::string_view name = expr::function_name(value);
  if ((name != "+" && name != "-") || value.args.size() != 2) return std::nullopt;
  const std::optional<TimeSum> a = as_time_sum(*value.args[0], sides), b = as_time_sum(*value.args[1], sides);
  if (!a || !b) return std::nullopt;
  return a->plus(*b, name == "+" ? 1 : -1);
}

// False if the comparison is not a bound on the two times.
bool add_bound(const expr::Expr& comparison, const JoinSides& sides, JoinTerms& terms) {
  const std::string_view name = expr::function_name(comparison);
  if (name != "=" && name != "<" && name != "<=" && name != ">" && name != ">=") return false;
  const std::optional<TimeSum> a = as_time_sum(*comparison.args[0], sides),
                               b = as_time_sum(*comparison.args[1], sides);
  if (!a || !b) return false;
  const TimeSum difference = a->plus(*b, -1);
  if (std::abs(difference.right) != 1 || difference.left != -difference.right) return false;
  const Micros bound = -difference.offset * difference.right, strict = name == "<" || name == ">" ? 1 : 0;
  const bool upper = (name.front() == '<') == (difference.right == 1);
  if (name == "=" || upper) terms.latest = std::min(terms.latest.value_or(kNever), bound - strict);
  if (name == "=" || !upper) terms.earliest = std::max(terms.earliest.value_or(kLongAgo), bound + strict);
  return true;
}

bool reads_only(const ExprPtr& value, bool right, const JoinSides& sides) {
  operators::ColumnList read;
  operators::need(read, value);
  return !read.empty() &&
         std::all_of(read.begin(), read.end(), [&](ColumnId id) { return sides.is_right(id) == right; });
}

}  // namespace

JoinTerms analyse_join(const ExprPtr& on, bool outer, const JoinSides& sides) {
  JoinTerms terms{.condition = {.on = on, .outer = outer}};
  for (const ExprPtr& part : expr::function_name(*on) == "and" ? on->args : Exprs{on}) {
    if (add_bound(*part, sides, terms) || expr::function_name(*part) != "=") continue;
    for (const std::size_t left : {0U, 1U}) {
      if (!reads_only(part->args[left], false, sides) || !reads_only(part->args[1 - left], true, sides))
        continue;
      terms.condition.left_keys.push_back(part->args[left]);
      terms.condition.right_keys.push_back(part->args[1 - left]);
    }
  }
  return terms;
}

}  // namespace weir::plan
