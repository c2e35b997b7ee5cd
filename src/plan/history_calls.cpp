#include "plan/history_calls.h"

#include <algorithm>

#include "plan/arguments.h"

namespace weir::plan {
namespace {

using operators::HistoryCall;
using HistoryKind = operators::HistoryFunction::Kind;
constexpr std::uint64_t kMaxRowsBack = 1'000'000;

Exprs inputs_of(const Exprs& partition, const HistoryCall& call) {
  Exprs inputs = partition;
  inputs.insert(inputs.end(), call.args.begin(), call.args.end());
  inputs.insert(inputs.end(), call.aggregate.args.begin(), call.aggregate.args.end());
  inputs.push_back(call.aggregate.filter);
  return inputs;
}

bool feeds(const std::vector<HistoryCall>& calls, const operators::ColumnList& read) {
  return std::any_of(calls.begin(), calls.end(),
                     [&](const HistoryCall& call) { return operators::contains(read, call.output); });
}

}  // namespace

std::string identify(std::string description, const Exprs& inputs) {
  for (const ExprPtr& input : inputs) {
    if (input) description += '\n' + expr::to_sql(*input, [](ColumnId id) { return fmt::format("${}", id); });
  }
  return description;
}

Result<Exprs> HistoryCalls::bind_arguments(const sql::Expr& call, const operators::HistoryFunction& function,
                                           expr::Scope& scope) {
  const auto& parameters = function.parameters;
  std::vector<std::string> optional;
  for (std::size_t i = std::max(function.required, call.args.size()); i < parameters.size(); ++i)
    optional.emplace_back(parameters[i].name);
  WEIR_TRY(check_options(call.name.text + "()", call.named_args, optional));
  if (call.args.size() < function.required || call.args.size() > parameters.size() || call.distinct ||
      call.filter) {
    std::string usage;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      usage += fmt::format(fmt::runtime(i < function.required ? "{}{}" : "[{}{}]"), i == 0 ? "" : ", ",
                           parameters[i].name);
    }
    return fail_at(call.span, fmt::format("this is written {}({}) OVER (...)", function.name, usage));
  }
  Exprs args(parameters.size());
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const sql::Expr* given =
        i < call.args.size() ? call.args[i].get() : find_option(call.named_args, parameters[i].name);
    if (!given) continue;
    if (parameters[i].kind == HistoryKind::Count) {
      args[i] = expr::constant(
          Value::integer(static_cast<std::int64_t>(WEIR_TRY(count_of(builder_, *given, 0, kMaxRowsBack)))));
    } else if (parameters[i].kind == HistoryKind::Duration) {
      args[i] = expr::constant(Value::interval(WEIR_TRY(duration_of(builder_, *given, 1))));
    } else {
      args[i] = WEIR_TRY(expr::bind(*given, scope));
    }
  }
  return args;
}

Result<operators::Frame> HistoryCalls::bind_frame(const sql::Over& over) {
  if (!over.preceding) return operators::Frame{};
  if (over.range) {
    const Micros duration = WEIR_TRY(duration_of(builder_, *over.preceding, 0));
    return operators::Frame{true, duration};
  }
  const std::uint64_t rows = WEIR_TRY(count_of(builder_, *over.preceding, 0, kMaxRowsBack));
  return operators::Frame{false, rows};
}

// Empty for time order. Input that ends can be sorted into any other.
Result<HistoryCalls::Order> HistoryCalls::bind_order(const sql::Expr& call, const Relation& relation,
                                                     expr::Scope& scope, const Lift& lift) {
  const sql::Over& over = *call.over;
  const Result<void> by_time = check_time_order(over.order_by, builder_, relation, scope);
  if (by_time) return Order{};
  const bool measures_time = (over.range && over.preceding) || call.name.text == "time_weighted_avg" ||
                             find_option(call.named_args, "heartbeat");
  if (!relation.finite || measures_time) return Failure(by_time.error());
  Order order;
  for (const sql::OrderItem& item : over.order_by) {
    order.push_back({WEIR_TRY(lift(WEIR_TRY(expr::bind(*item.expr, scope)), item.expr->span)),
                     item.descending, item.nulls_first});
  }
  return order;
}

Result<ExprPtr> HistoryCalls::bind(const sql::Expr& syntax, const Relation& relation, expr::Scope& scope,
                                   const Lift& lift) {
  const Order order = WEIR_TRY(bind_order(syntax, relation, scope, lift));
  Exprs partition = WEIR_TRY(bind_all(syntax.over->partition_by, scope));
  HistoryCall call{.function = operators::find_history_function(syntax.name.text)};
  if (call.function) {
    call.args = WEIR_TRY(bind_arguments(syntax, *call.function, scope));
  } else {
    call.aggregate = WEIR_TRY(bind_aggregate(builder_, syntax, scope));
    call.frame = WEIR_TRY(bind_frame(*syntax.over));
  }
  for (Exprs* list : {&partition, &call.args, &call.aggregate.args}) {
    for (ExprPtr& each : *list) each = each ? WEIR_TRY(lift(each, syntax.span)) : nullptr;
  }
  if (call.aggregate.filter) call.aggregate.filter = WEIR_TRY(lift(call.aggregate.filter, syntax.span));
  operators::ColumnList read;
  operators::need(read, inputs_of(partition, call));
  for (const Step& step : sorted_steps_) {
    if (order.empty() && feeds(step.calls, read))
      return fail_at(syntax.span, "this takes rows in time order, and its argument in another",
                     "select the argument in a subquery");
  }
  return add(partition, std::move(call), order);
}

ExprPtr HistoryCalls::add(const Exprs& partition, HistoryCall call, const Order& order) {
  operators::ColumnNames& names = builder_.plan.names;
  Exprs inputs = inputs_of(partition, call), keys = partition;
  std::string over = names.sql(partition);
  for (const operators::SortKey& key : order) {
    over += fmt::format(" by {}{}{}", names.sql(key.expr), key.descending ? " desc" : "",
                        key.nulls_first ? " nulls first" : "");
    inputs.push_back(key.expr);
    keys.push_back(key.expr);
  }
  const std::string name = fmt::format("{} over ({})", call.describe(names), over);
  const auto [known, is_new] = known_.try_emplace(identify(name, inputs), 0);
  if (!is_new) return expr::column(known->second);
  known->second = call.output = names.add(name);

  operators::ColumnList read;
  operators::need(read, inputs);
  std::vector<Step>& steps = order.empty() ? timed_steps_ : sorted_steps_;
  const std::string identity = identify(over, keys);
  if (steps.empty() || steps.back().identity != identity || feeds(steps.back().calls, read))
    steps.push_back({partition, {}, order, identity});
  steps.back().calls.push_back(std::move(call));
  return expr::column(known->second);
}

// first() and last() go by time and then by order, so here every row has the same time.
void HistoryCalls::add_sorted_step(Relation& relation, Step step) {
  builder_.append(relation,
                  operators::make_sort(std::move(step.order), std::nullopt, builder_.options.limits));
  operators::Keying keying = builder_.keying(relation, std::move(step.partition));
  keying.time = builder_.plan.names.add("no time");
  const auto compute = std::make_shared<operators::Compute>();
  compute->add(keying.time, expr::constant(Value::time(0)));
  builder_.append(relation, compute);
  builder_.append(relation, operators::make_history(std::move(keying), std::move(step.calls)));
  relation.ordered = false;
  relation.rearranged = true;
}

void HistoryCalls::add_operators(Relation& relation) {
  for (Step& step : std::exchange(timed_steps_, {})) {
    builder_.put_in_time_order(relation);
    builder_.append_keyed(relation, std::bind_front(operators::make_history,
                                                    builder_.keying(relation, step.partition), step.calls));
  }
  for (Step& step : std::exchange(sorted_steps_, {})) add_sorted_step(relation, std::move(step));
  known_.clear();
}

}  // namespace weir::plan
