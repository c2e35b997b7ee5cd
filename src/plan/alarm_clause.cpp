#include "plan/alarm_clause.h"

#include <algorithm>

#include "operators/alarm/alarm.h"
#include "plan/arguments.h"
#include "plan/steps.h"

namespace weir::plan {
namespace {

Result<void> expect_keys(Builder& builder, const Relation& relation, const sql::Name& name,
                         operators::AlarmSpec& spec) {
  const TableInfo* table = find_table(builder, name);
  if (!table)
    return fail_at(name.span, fmt::format("there is no table '{}'", name.text),
                   "make it with CREATE TABLE ... KEY");
  const Exprs& keys = spec.keying.keys;
  const auto is_column = [](const ExprPtr& key) { return key->kind == expr::Expr::Kind::Column; };
  if (keys.empty() || table->rows->key_width() != keys.size() ||
      !std::all_of(keys.begin(), keys.end(), is_column)) {
    return fail_at(name.span,
                   "to expect a table's keys, ALARM BY must name a plain column for each column of its KEY");
  }
  spec.expected = table->rows;
  builder.plan.watched_tables.push_back(table->rows);
  for (const std::size_t source : relation.sources)
    spec.lateness = std::max(spec.lateness, builder.plan.sources[source].rules.lateness);
  return {};
}

}  // namespace

Result<void> plan_alarm(Builder& builder, Relation& relation, const sql::Alarm& alarm, SelectScope& scope) {
  const auto bind = [&](const sql::Expr& syntax) { return scope.bind(syntax, SelectScope::Clause::Rows); };
  operators::AlarmSpec spec{.keying = builder.keying(relation, {})};
  for (const sql::ExprPtr& key : alarm.by) spec.keying.keys.push_back(WEIR_TRY(bind(*key)));
  if (alarm.when) {
    spec.when = WEIR_TRY(bind(*alarm.when));
    spec.clear_when =
        WEIR_TRY(alarm.clear_when ? bind(*alarm.clear_when) : expr::call("not", {spec.when}, alarm.span));
  }
  if (alarm.hold) spec.hold = WEIR_TRY(duration_of(builder, *alarm.hold, alarm.when ? 0 : 1));
  if (alarm.clear_hold) spec.clear_hold = WEIR_TRY(duration_of(builder, *alarm.clear_hold, 0));
  if (spec.hold > 0 || spec.clear_hold > 0) WEIR_TRY(builder.check_has_time(relation, alarm.span));
  if (!alarm.expect.text.empty()) WEIR_TRY(expect_keys(builder, relation, alarm.expect, spec));

  scope.row_history.add_operators(relation);
  builder.put_in_time_order(relation);
  spec.alarm = builder.plan.names.add("alarm");
  spec.moment = builder.plan.names.add("event_time");
  relation.set_time(spec.moment);
  relation.bindings.push_back({.columns = {{{"alarm"}, lazy(expr::column(spec.alarm))}}});
  // A table is read on the rules' own thread.
  if (spec.expected) {
    spec.keying.limits = builder.options.limits;
    builder.append(relation, operators::make_alarm(std::move(spec)));
  } else {
    builder.append_keyed(relation, std::bind_front(operators::make_alarm, std::move(spec)));
  }
  return {};
}

}  // namespace weir::plan
