#include "plan/scope.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "data/convert.h"
#include "operators/history/history.h"
#include "plan/arguments.h"

namespace weir::plan {
namespace {

using Parameter = operators::AggregateFunction::Parameter;
constexpr std::uint64_t kMaxOffset = 10'000;

// Functions that other SQLs have, and what to write instead.
constexpr std::pair<std::string_view, std::string_view> kAdvice[] = {
    {"lead", "it would wait for rows to come; use lag() from the later row"},
    {"rank", "use row_number()"},
    {"dense_rank", "use row_number()"},
    {"approx_count_distinct", "use count(DISTINCT x)"},
    {"approx_quantile", "use quantile()"},
    {"unnest", "it belongs in FROM: SELECT x FROM s, unnest(array) AS x"}};

Result<double> aggregate_parameter(Builder& builder, const sql::Expr& syntax, Parameter kind) {
  if (kind == Parameter::Offset)
    return static_cast<double>(WEIR_TRY(count_of(builder, syntax, 0, kMaxOffset)));
  const Value fraction = to_number(WEIR_TRY(constant_of(builder, syntax)).get());
  if (fraction.is_null() || fraction.as_number() < 0 || fraction.as_number() > 1) {
    return fail_at(syntax.span, "a number from 0 to 1 is needed here");
  }
  return fraction.as_number();
}

}  // namespace

Result<ExprPtr> CatalogScope::intercept(const sql::Expr& call) {
  const std::string& name = call.name.text;
  if (is_window_call(call))
    return fail_at(call.span, fmt::format("{}() belongs in GROUP BY, as an item of its own", name));
  const bool aggregate = operators::find_aggregate(name), history = operators::find_history_function(name);
  if (call.over && (aggregate || history)) {
    return fail_at(call.span, "OVER cannot be used here",
                   "filter on it with QUALIFY, or select it in a subquery");
  }
  if (aggregate)
    return fail_at(call.span, fmt::format("the aggregate {}() cannot be used here", name),
                   "filter on it with HAVING, or select it in a subquery");
  if (history)
    return fail_at(call.span, fmt::format("{}() needs OVER", name),
                   "add OVER (PARTITION BY key), or OVER () for the whole stream");
  for (const auto& [missing, advice] : kAdvice) {
    if (name == missing && !builder_.catalog.functions.contains(name))
      return fail_at(call.span, fmt::format("{}() cannot be used here", name), std::string(advice));
  }
  return nullptr;
}

const sql::Statement* CatalogScope::user_function(std::string_view name) const {
  const auto found = builder_.catalog.functions.find(name);
  // A function that is created later may hide a built-in, and must then change this plan at once, not at a
  // restart.
  if (!name.empty() && std::isalpha(static_cast<unsigned char>(name.front())) != 0)
    builder_.plan.uses.insert(fmt::format("function {}", name));
  return found == builder_.catalog.functions.end() ? nullptr : &found->second->statement;
}

std::vector<std::string> CatalogScope::other_function_names() const {
  std::vector<std::string> names = {"tumble", "hop", "session", "now"};
  for (const auto& function : operators::aggregate_functions()) names.emplace_back(function.name);
  for (const auto& function : operators::history_functions()) names.emplace_back(function.name);
  for (const auto& [name, definition] : builder_.catalog.functions) names.push_back(name);
  return names;
}

Result<ExprPtr> RowScope::resolve(const Path& path, Span span) {
  WEIR_TRY(builder_.check_size(span));
  return relation_.resolve(path, span);
}

// Logic has no clock: "now" is when the row arrived, so that a replay gives the same answer.
Result<ExprPtr> RowScope::intercept(const sql::Expr& call) {
  if (call.name.text == "now" && call.args.empty())
    return relation_.arrival ? relation_.arrival() : expr::column(relation_.time);
  return CatalogScope::intercept(call);
}

Result<Exprs> bind_all(const std::vector<sql::ExprPtr>& syntax, expr::Scope& scope) {
  Exprs bound;
  for (const sql::ExprPtr& each : syntax) bound.push_back(WEIR_TRY(expr::bind(*each, scope)));
  return bound;
}

Result<operators::AggregateCall> bind_aggregate(Builder& builder, const sql::Expr& call,
                                                expr::Scope& arguments) {
  const std::string& name = call.name.text;
  operators::AggregateCall result{.function = operators::find_aggregate(name), .distinct = call.distinct};
  WEIR_TRY(check_options(name + "()", call.named_args, {}));
  const bool has_parameter = result.function->parameter != Parameter::None;
  const auto expected = static_cast<std::size_t>(result.function->arguments) + (has_parameter ? 1 : 0);
  if (call.args.size() != expected && !(name == "count" && call.args.empty() && !call.distinct)) {
    return fail_at(call.span,
                   fmt::format("{}() takes {} argument{}", name, expected, expected == 1 ? "" : "s"),
                   name == "min" || name == "max" ? "least() and greatest() compare values in one row" : "");
  }
  if (!result.function->make(0, call.distinct))
    return fail_at(call.span, fmt::format("{}() does not take DISTINCT", name));
  if (has_parameter)
    result.parameter = WEIR_TRY(aggregate_parameter(builder, *call.args.back(), result.function->parameter));
  result.args = WEIR_TRY(bind_all({call.args.begin(), call.args.end() - (has_parameter ? 1 : 0)}, arguments));
  if (call.filter) result.filter = WEIR_TRY(expr::bind(*call.filter, arguments));
  return result;
}

bool is_window_call(const sql::Expr& syntax) {
  const std::string& name = syntax.name.text;
  return syntax.kind == sql::Expr::Kind::Call && (name == "tumble" || name == "hop" || name == "session");
}

bool is_aggregate_call(const sql::Expr& syntax) {
  return syntax.kind == sql::Expr::Kind::Call && !syntax.over && operators::find_aggregate(syntax.name.text);
}

bool any_part(const sql::Expr& syntax, const std::function<bool(const sql::Expr&)>& test) {
  const auto in = [&](const sql::ExprPtr& part) { return any_part(*part, test); };
  return test(syntax) || std::any_of(syntax.args.begin(), syntax.args.end(), in) ||
         std::any_of(syntax.named_args.begin(), syntax.named_args.end(),
                     [&](const sql::NamedArg& arg) { return in(arg.value); }) ||
         (syntax.filter && in(syntax.filter)) ||
         (syntax.over && std::any_of(syntax.over->partition_by.begin(), syntax.over->partition_by.end(), in));
}

Result<void> check_time_order(const std::vector<sql::OrderItem>& order, const Builder& builder,
                              const Relation& relation, expr::Scope& scope) {
  for (const sql::OrderItem& item : order) {
    const std::string name = to_lower(item.expr->name.text);
    bool is_time = item.expr->kind != sql::Expr::Kind::Call &&
                   (name == "event_time" || name == "window_start" || name == "window_end");
    if (!is_time) {
      const ExprPtr value = WEIR_TRY(expr::bind(*item.expr, scope));
      is_time = std::any_of(relation.sources.begin(), relation.sources.end(), [&](std::size_t source) {
        return builder.plan.sources[source].time && expr::equal(*builder.plan.sources[source].time, *value);
      });
    }
    if (!is_time || item.descending) {
      return fail_at(item.expr->span, "rows can only be taken in rising event_time here",
                     "make this column the source's time: time => ...");
    }
  }
  return {};
}

std::string output_name(const sql::SelectItem& item) {
  if (!item.alias.text.empty()) return item.alias.text;
  const bool named = item.expr->kind == sql::Expr::Kind::Column || item.expr->kind == sql::Expr::Kind::Member;
  return named ? item.expr->name.text : item.text;
}

}  // namespace weir::plan
