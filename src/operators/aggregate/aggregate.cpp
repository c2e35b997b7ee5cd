#include "operators/aggregate/registry.h"
#include "operators/aggregate/value_states.h"

namespace weir::operators {
namespace {

using enum AggregateFunction::Parameter;
constexpr bool kKeepsValues = true, kNeedsOrder = true;

constexpr AggregateFunction kFunctions[] = {
    {"count", 1, make_or_distinct<Count>},
    {"count_if", 1, make_plain<CountIf>},
    {"sum", 1, make_or_distinct<Sum>},
    {"avg", 1, make_or_distinct<Average>},
    {"min", 1, make_or_distinct<Extreme<false>>},
    {"max", 1, make_or_distinct<Extreme<true>>},
    {"stddev", 1, make_or_distinct<Spread<true, true>>},
    {"stddev_pop", 1, make_plain<Spread<false, true>>},
    {"variance", 1, make_plain<Spread<true, false>>},
    {"var_pop", 1, make_plain<Spread<false, false>>},
    {"regr_slope", 2, make_plain<Regression<Fit::Slope>>},
    {"regr_intercept", 2, make_plain<Regression<Fit::Intercept>>},
    {"corr", 2, make_plain<Regression<Fit::Correlation>>},
    {"bool_and", 1, make_plain<Truth<true>>},
    {"bool_or", 1, make_plain<Truth<false>>},
    {"first", 1, make_plain<Pick<ByTime<false, false>>>},
    {"last", 1, make_plain<Pick<ByTime<true, false>>>},
    {"any_value", 1, make_plain<Pick<ByTime<false, true>>>},
    {"arg_min", 2, make_plain<Pick<ByArgument<false>>>},
    {"arg_max", 2, make_plain<Pick<ByArgument<true>>>},
    {"time_weighted_avg", 1, make_plain<TimeWeighted>, None, false, kNeedsOrder},
    {"median", 1, make_or_distinct<Median>, None, kKeepsValues},
    {"quantile", 1, make_or_distinct<Quantile<false>>, Fraction, kKeepsValues},
    {"quantile_cont", 1, make_plain<Quantile<true>>, Fraction, kKeepsValues},
    {"array_agg", 1, make_or_distinct<Array>, None, kKeepsValues, kNeedsOrder},
    {"string_agg", 2, make_plain<Joined>, None, kKeepsValues, kNeedsOrder},
    {"mode", 1, make_plain<Mode>, None, kKeepsValues, kNeedsOrder},
    {"after_first", 1, make_plain<Nth<false>>, Offset, kKeepsValues, kNeedsOrder},
    {"before_last", 1, make_plain<Nth<true>>, Offset, kKeepsValues, kNeedsOrder},
};

constexpr std::pair<std::string_view, std::string_view> kOtherNames[] = {
    {"mean", "avg"},        {"stddev_samp", "stddev"}, {"var_samp", "variance"},     {"first_value", "first"},
    {"last_value", "last"}, {"min_by", "arg_min"},     {"max_by", "arg_max"},        {"argmin", "arg_min"},
    {"argmax", "arg_max"},  {"list", "array_agg"},     {"quantile_disc", "quantile"}};

std::vector<const AggregateFunction*> registered;

}  // namespace

void register_aggregate(const AggregateFunction& function) { registered.push_back(&function); }

std::span<const AggregateFunction> aggregate_functions() { return kFunctions; }

const AggregateFunction* find_aggregate(std::string_view name) {
  for (const auto& [other, usual] : kOtherNames) {
    if (name == other) name = usual;
  }
  for (const AggregateFunction& function : kFunctions) {
    if (function.name == name) return &function;
  }
  for (const AggregateFunction* function : registered) {
    if (function->name == name) return function;
  }
  return nullptr;
}

std::string AggregateCall::describe(const ColumnNames& names) const {
  std::string text = fmt::format("{}({}{}", function->name, distinct ? "DISTINCT " : "",
                                 args.empty() ? "*" : names.sql(args));
  if (function->parameter != None) text += fmt::format(", {}", parameter);
  return text + (filter ? ") FILTER (WHERE " + names.sql(filter) + ")" : ")");
}

}  // namespace weir::operators
