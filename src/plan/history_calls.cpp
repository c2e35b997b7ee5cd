#include "plan/history_calls.h"

#include <algorithm>

#include "plan/arguments.h"

namespace weir::plan {
namespace {

using operators::HistoryCall;
using Kind = operators::HistoryFunction::Kind;
constexpr std::uint64_t kMaxRowsBack = 1'000'000;

Exprs inputs_of(const Exprs& partition, const HistoryCall& call) {
  Exprs inputs = partition;
  inputs.insert(inputs.end(), call.args.begin(), call.args.end());
  inputs.insert(inputs.end(), call.aggregate.args.begin(), call.aggregate.args.end());
  inputs.push_back(call.aggregate.filter);
  return inputs;
}

}  // namespace

bool same(const Exprs& a, const Exprs& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const ExprPtr& x, const ExprPtr& y) { return expr::equal(*x, *y); });
}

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
    if (parameters[i].kind == Kind::Count) {
      args[i] = expr::constant(
          Value::integer(static_cast<std::int64_t>(WEIR_TRY(count_of(builder_, *given, 0, kMaxRowsBack)))));
    } else if (parameters[i].kind == Kind::Duration) {
      args[i] = expr::constant(Value::interval(WEIR_TRY(duration_of(builder_, *given, 1))));
    } else {
      args[i] = WEIR_TRY(expr::bind(*given, scope));
    }
  }
  return args;
}

Result<operators::Frame> HistoryCalls::bind_frame(const sql::Over& over) {
  if (!over.preceding) return operators::Frame{};
  if (over.range) return operators::Frame{true, WEIR_TRY(duration_of(builder_, *over.preceding, 0))};
  return operators::Frame{false, WEIR_TRY(count_of(builder_, *over.preceding, 0, kMaxRowsBack))};
}

Result<ExprPtr> HistoryCalls::bind(const sql::Expr& syntax, const Relation& relation, expr::Scope& scope,
                                   const Lift& lift) {
  WEIR_TRY(check_time_order(syntax.over->order_by, builder_, relation, scope));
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
  return add(partition, std::move(call));
}

ExprPtr HistoryCalls::add(const Exprs& partition, HistoryCall call) {
  operators::ColumnNames& names = builder_.plan.names;
  const Exprs inputs = inputs_of(partition, call);
  const std::string name = fmt::format("{} over ({})", call.describe(names), names.sql(partition));
  const auto [known, is_new] = known_.try_emplace(identify(name, inputs), 0);
  if (!is_new) return expr::column(known->second);
  known->second = call.output = names.add(name);

  operators::ColumnList read;
  operators::need(read, inputs);
  const auto is_read = [&](const HistoryCall& earlier) { return operators::contains(read, earlier.output); };
  if (steps_.empty() || !same(steps_.back().partition, partition) ||
      std::any_of(steps_.back().calls.begin(), steps_.back().calls.end(), is_read)) {
    steps_.push_back({partition, {}});
  }
  steps_.back().calls.push_back(std::move(call));
  return expr::column(known->second);
}

void HistoryCalls::add_operators(Relation& relation) {
  for (Step& step : steps_) {
    builder_.put_in_time_order(relation);
    builder_.append_keyed(relation, std::bind_front(operators::make_history,
                                                    builder_.keying(relation, step.partition), step.calls));
  }
  steps_.clear();
  known_.clear();
}

}  // namespace weir::plan
