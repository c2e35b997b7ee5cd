#include <algorithm>

#include "plan/join_condition.h"
#include "plan/scope.h"
#include "plan/steps.h"

namespace weir::plan {
namespace {

using operators::TableColumns;

std::string prefix_of(const Relation& side) {
  return side.bindings.size() == 1 && !side.bindings.front().alias.empty() ? side.bindings.front().alias + "."
                                                                           : "";
}

Result<ExprPtr> resolve_using(const std::vector<Binding>& side, const decltype(Relation::merged)& merged,
                              const sql::Name& name) {
  return Relation{.bindings = side, .merged = merged, .event_time = side.front().event_time}.resolve(
      path_of(name), name.span);
}

// A file with no alias goes by its name up to the first dot, as in DuckDB. Only in a join, since elsewhere
// that name is more likely to be a field's.
void name_after_file(Relation& side, const sql::From& item) {
  if (item.kind != sql::From::Kind::Function || item.call->name.text != "file" || !item.alias.text.empty())
    return;
  const Value path = item.call->args.front()->literal.get();
  if (!path.is(Type::Text)) return;
  const std::string_view name = path.as_text().substr(path.as_text().rfind('/') + 1);
  side.bindings.front().alias = name.substr(0, name.find('.'));
}

// Adds the right side's names to the left's, and binds ON or USING.
Result<ExprPtr> combine(Builder& builder, Relation& left, const std::vector<Binding>& right,
                        const sql::From& join) {
  Exprs parts;
  for (const sql::Name& name : join.using_columns) {
    const ExprPtr a = WEIR_TRY(resolve_using(left.bindings, left.merged, name));
    const ExprPtr b = WEIR_TRY(resolve_using(right, {}, name));
    const bool is_asof_time = join.asof && &name == &join.using_columns.back();
    parts.push_back(WEIR_TRY(expr::call(is_asof_time ? ">=" : "=", {a, b}, name.span)));
    left.merged.emplace_back(name.text, left.bindings.size());
  }
  for (const Binding& binding : right) {
    if (!binding.alias.empty() && left.find_binding(binding.alias)) {
      return fail_at(join.right->span, fmt::format("two things in this FROM are called '{}'", binding.alias),
                     "name one with AS");
    }
    left.bindings.push_back(binding);
  }
  RowScope scope(builder, left);
  if (join.on) return expr::bind(*join.on, scope);
  if (parts.empty()) return expr::constant(Value::boolean(true));
  return parts.size() == 1 ? parts.front() : expr::call("and", parts, join.span);
}

Result<void> join_table(Builder& builder, Relation& left, const std::vector<Binding>& right,
                        const sql::From& join, std::shared_ptr<const operators::Table> table,
                        std::shared_ptr<const TableColumns> columns) {
  if (join.asof)
    return fail_at(join.span, "ASOF JOIN needs two streams with event times",
                   "give each source its time => column");
  const ExprPtr on = WEIR_TRY(combine(builder, left, right, join));
  const auto is_right = [&](ColumnId id) {
    return std::any_of(columns->begin(), columns->end(),
                       [id](const auto& column) { return column.first == id; });
  };
  builder.append(left, operators::make_table_join(analyse_join(on, join.outer, {is_right}).condition,
                                                  std::move(table), columns));
  return {};
}

Result<Relation> join_named_table(Builder& builder, Relation left, const sql::From& join,
                                  const TableInfo& table) {
  const std::string alias = join.right->alias.text.empty() ? join.right->name.text : join.right->alias.text;
  const auto columns = std::make_shared<TableColumns>();
  Binding right = bind_table(table, [&builder, &table, columns, alias](std::size_t index) {
    for (const auto& [id, known] : *columns) {
      if (known == index) return expr::column(id);
    }
    return expr::column(
        columns->emplace_back(builder.plan.names.add(alias + "." + table.columns[index].name), index).first);
  });
  right.alias = alias;
  WEIR_TRY(join_table(builder, left, {right}, join, table.rows, columns));
  return left;
}

// Whole files are read into a table of the plan's own, before its other sources.
Result<Relation> join_files(Builder& builder, Relation left, Relation right, const sql::From& join) {
  const auto table = std::make_shared<operators::Table>(builder.keying(right, {}));
  const auto columns = std::make_shared<TableColumns>();
  const Materialiser into =
      builder.materialiser(prefix_of(right), [table, columns](ColumnId id, const ExprPtr& value) {
        columns->emplace_back(id, table->add_value(value));
      });
  for (Binding& binding : right.bindings) binding = materialise(binding, into);
  for (const std::size_t source : right.sources) ++builder.plan.sources[source].read_before;
  builder.append(right, table);
  WEIR_TRY(join_table(builder, left, right.bindings, join, table, columns));
  builder.plan.nodes.back().inputs.push_back(right.node);
  return left;
}

// One stream on its way into a join.
struct Side {
  Side(Builder& builder, Relation& relation, operators::Junction& junction, ColumnId time) {
    std::unique_ptr<operators::Inlet> made = junction.make_inlet();
    inlet = made.get();
    inlet->add(time, expr::column(relation.time));
    const Materialiser into = builder.materialiser(prefix_of(relation), *inlet);
    times.push_back(into(expr::column(relation.time))->column);
    for (const std::size_t index : relation.sources) {
      const Source& source = builder.plan.sources[index];
      if (source.time && source.columns.front().id == relation.time)
        raw_times.push_back(into(source.time)->column);
    }
    if (relation.asof_time == relation.time) {
      for (const ColumnId id : relation.asof_left_times) raw_times.push_back(into(expr::column(id))->column);
    }
    for (Binding& binding : relation.bindings) binding = materialise(binding, into);
    builder.append(relation, std::move(made));
  }

  operators::Inlet* inlet = nullptr;
  operators::ColumnList times;
  // Other columns that order rows as event_time does, such as `time` as the source spells it.
  operators::ColumnList raw_times;
};

Result<std::function<operators::OperatorPtr()>> make_stream_join(operators::StreamJoin spec,
                                                                 const JoinTerms& terms,
                                                                 const sql::From& join) {
  const Span span = join.on ? join.on->span : join.span;
  if (join.asof) {
    if (terms.latest != 0 && terms.latest != -1) {
      return fail_at(span, "ASOF JOIN needs the left row's time to be at or after the right's",
                     "add AND a.event_time >= b.event_time");
    }
    return std::bind_front(operators::make_asof_join, std::move(spec));
  }
  if (!terms.earliest || !terms.latest) {
    return fail_at(span, "a join of two streams needs both a lower and an upper bound on event_time",
                   "add AND b.event_time BETWEEN a.event_time AND a.event_time + INTERVAL 10 SECOND, or use "
                   "ASOF JOIN or CREATE TABLE");
  }
  return std::bind_front(operators::make_interval_join, std::move(spec), *terms.earliest, *terms.latest);
}

Result<Relation> join_streams(Builder& builder, Relation left, Relation right, const sql::From& join) {
  const auto junction = std::make_shared<operators::Junction>();
  operators::StreamJoin spec{.side = builder.plan.names.add("side"),
                             .time = builder.plan.names.add("event_time"),
                             .limits = builder.keying(left, {}).limits};
  Side a(builder, left, *junction, spec.time), b(builder, right, *junction, spec.time);
  const ExprPtr on = WEIR_TRY(combine(builder, left, right.bindings, join));
  if (join.asof) {
    operators::need(a.times, a.raw_times);
    operators::need(b.times, b.raw_times);
  }
  const JoinTerms terms =
      analyse_join(on, join.outer, {[&](ColumnId id) { return b.inlet->provides(id); }, a.times, b.times});
  // Rows of equal time come in the order of their sides, which is how ASOF tells >= from >.
  spec.left_side = join.asof && terms.latest == 0 ? 1 : 0;
  a.inlet->add(spec.side, expr::constant(Value::integer(spec.left_side)));
  b.inlet->add(spec.side, expr::constant(Value::integer(1 - spec.left_side)));
  spec.left = a.inlet;
  spec.condition = terms.condition;

  left.node = builder.add_node(junction, {left.node, right.node});
  left.sources.insert(left.sources.end(), right.sources.begin(), right.sources.end());
  left.finite &= right.finite;
  left.set_time(spec.time);
  if (join.asof) {
    left.asof_time = spec.time;
    left.asof_left_times = a.times;
  }
  left.spread.reset();
  left.tie = spec.side;
  left.ordered = false;
  builder.put_in_time_order(left);
  builder.append_keyed(left, WEIR_TRY(make_stream_join(std::move(spec), terms, join)));
  return left;
}

bool is_whole_files(const Builder& builder, const Relation& relation) {
  return std::all_of(relation.sources.begin(), relation.sources.end(),
                     [&](std::size_t source) { return builder.plan.sources[source].finished; });
}

bool has_event_times(const Builder& builder, const Relation& relation) {
  return std::any_of(relation.sources.begin(), relation.sources.end(),
                     [&](std::size_t source) { return builder.plan.sources[source].time != nullptr; });
}

// Whether ON bounds one side's event_time by the other's from both ends, going by its text alone.
bool looks_bounded(const sql::From& join) {
  int bounds = 0;
  const auto names_time = [](const sql::Expr& part) {
    return part.kind == sql::Expr::Kind::Member && part.name.text == "event_time";
  };
  if (!join.on) return false;
  any_part(*join.on, [&](const sql::Expr& part) {
    const std::string& name = part.name.text;
    const bool compares =
        name == "=" || name == "<" || name == "<=" || name == ">" || name == ">=" || name == "between";
    if (part.kind == sql::Expr::Kind::Call && compares && any_part(part, names_time))
      bounds += name == "=" || name == "between" ? 2 : 1;
    return false;
  });
  return bounds >= 2;
}

}  // namespace

Result<Relation> plan_join(Builder& builder, const sql::From& join) {
  Relation left = WEIR_TRY(plan_from(builder, *join.left));
  const sql::From& item = *join.right;
  if (is_table_function(item)) {
    if (join.on && !join.on->literal.get().is_true())
      return fail_at(join.on->span, item.call->name.text + "() is joined ON true; filter with WHERE");
    return plan_table_function(builder, std::move(left), item, join.outer);
  }
  name_after_file(left, *join.left);
  if (const TableInfo* table =
          item.kind == sql::From::Kind::Named ? find_table(builder, item.name) : nullptr) {
    return join_named_table(builder, std::move(left), join, *table);
  }
  Relation right = WEIR_TRY(plan_from(builder, item));
  name_after_file(right, item);
  const bool by_time = has_event_times(builder, right) && (join.asof || looks_bounded(join));
  if (is_whole_files(builder, right) && !by_time)
    return join_files(builder, std::move(left), std::move(right), join);
  return join_streams(builder, std::move(left), std::move(right), join);
}

}  // namespace weir::plan
