#include <algorithm>

#include "base/text.h"
#include "plan/alarm_clause.h"
#include "plan/steps.h"

namespace weir::plan {
namespace {

using Clause = SelectScope::Clause;

class SelectPlanner {
 public:
  SelectPlanner(Builder& builder, const sql::Select& select, Relation input)
      : builder_(builder), select_(select), relation_(std::move(input)), scope_(builder, relation_, select) {}

  Result<Relation> plan(const sql::Query* query) {
    if (select_.where)
      WEIR_TRY(builder_.filter(relation_, WEIR_TRY(scope_.bind(*select_.where, Clause::Where))));
    if (select_.alarm && !is_grouped()) WEIR_TRY(scope_.bind_history_before_alarm());
    if (select_.alarm) WEIR_TRY(plan_alarm(builder_, relation_, *select_.alarm, scope_));
    if (is_grouped()) WEIR_TRY(bind_group());
    WEIR_TRY(bind_items());
    const ExprPtr having = select_.having ? WEIR_TRY(scope_.bind(*select_.having, Clause::Output)) : nullptr;
    const ExprPtr qualify =
        select_.qualify ? WEIR_TRY(scope_.bind(*select_.qualify, Clause::Output)) : nullptr;
    const Exprs sort_keys = query ? WEIR_TRY(bind_order(query->order_by)) : Exprs{};

    scope_.row_history.add_operators(relation_);
    if (scope_.group) scope_.group->add_operator();
    if (having) WEIR_TRY(builder_.filter(relation_, having));
    scope_.group_history.add_operators(relation_);
    if (qualify) WEIR_TRY(builder_.filter(relation_, qualify));
    if (select_.distinct) WEIR_TRY(keep_first_of_each());
    if (!sort_keys.empty()) WEIR_TRY(add_sort(builder_, relation_, *query, sort_keys));
    relation_.bindings = {std::move(output_)};
    relation_.merged.clear();
    return std::move(relation_);
  }

 private:
  bool has_aggregate(const sql::SelectItem& item) const {
    std::set<const sql::Statement*> opened;
    const std::function<bool(const sql::Expr&)> aggregates = [&](const sql::Expr& part) {
      const sql::Statement* function =
          part.kind == sql::Expr::Kind::Call ? scope_.user_function(part.name.text) : nullptr;
      return is_aggregate_call(part) ||
             (function && opened.insert(function).second && any_part(*function->body, aggregates));
    };
    return item.expr && any_part(*item.expr, aggregates);
  }
  bool is_grouped() const {
    return !select_.group_by.empty() || select_.group_by_all || select_.having ||
           std::any_of(select_.items.begin(), select_.items.end(),
                       [this](const sql::SelectItem& item) { return has_aggregate(item); });
  }

  Result<void> bind_group() {
    GroupBy& group = scope_.group.emplace(builder_, relation_);
    for (const sql::ExprPtr& item : select_.group_by) {
      if (is_window_call(*item)) WEIR_TRY(group.set_window(*item));
    }
    for (const sql::ExprPtr& item : select_.group_by) {
      if (!is_window_call(*item)) WEIR_TRY(add_key(*WEIR_TRY(key_meant_by(*item))));
    }
    for (const sql::SelectItem& item : select_.items) {
      if (select_.group_by_all && item.expr && !has_aggregate(item)) WEIR_TRY(add_key(*item.expr));
    }
    return {};
  }

  // A number or an alias stands for a selected expression.
  Result<const sql::Expr*> key_meant_by(const sql::Expr& syntax) {
    std::optional<std::size_t> index = WEIR_TRY(ordinal(syntax, select_.items.size()));
    if (index && !select_.items[*index].expr) return fail_at(syntax.span, "* cannot be grouped by");
    if (!index && syntax.kind == sql::Expr::Kind::Column) {
      const Path path = path_of(syntax.name);
      index = scope_.find_alias(path[0]);
      const bool is_column = index && (WEIR_TRY(relation_.find_listed(path, syntax.span)) ||
                                       (mentions(*select_.items[*index].expr, path[0]) &&
                                        select_.items[*index].expr->kind != sql::Expr::Kind::Member));
      if (is_column) index.reset();
    }
    return index ? select_.items[*index].expr.get() : &syntax;
  }

  Result<void> add_key(const sql::Expr& syntax) {
    const bool of_window = mentions(syntax, {"window_start"}) || mentions(syntax, {"window_end"});
    if (!of_window || !scope_.group->has_window())
      scope_.group->add_key(WEIR_TRY(scope_.bind(syntax, Clause::Rows)));
    return {};
  }

  Result<void> bind_items() {
    for (std::size_t i = 0; i < select_.items.size(); ++i) {
      const sql::SelectItem& item = select_.items[i];
      if (!item.expr) {
        WEIR_TRY(expand_star(item));
        continue;
      }
      const ExprPtr value = WEIR_TRY(scope_.bind_item(i));
      // What is selected by name replaces what a * gave under that name.
      const std::string name = output_name(item);
      if (std::erase(from_star_, name) > 0)
        std::erase_if(output_.columns, [&](const NamedColumn& each) { return each.shown.name == name; });
      add_column({{name}, lazy(value), true, value->kind != expr::Expr::Kind::Column});
    }
    return {};
  }

  const NamedColumn* find_output(const std::string& name) const {
    const auto found = std::find_if(output_.columns.begin(), output_.columns.end(),
                                    [&](const NamedColumn& each) { return each.shown.name == name; });
    return found == output_.columns.end() ? nullptr : &*found;
  }

  // A row is a JSON object, so a repeated name gets a number, as DuckDB gives it.
  void add_column(NamedColumn column) {
    const std::string name = column.shown.name;
    for (int copy = 1; !column.shown.spread && find_output(column.shown.name); ++copy)
      column.shown.name = fmt::format("{}_{}", name, copy);
    output_.columns.push_back(std::move(column));
  }

  Result<void> expand_star(const sql::SelectItem& item) {
    if (scope_.group)
      return fail_at(item.span, "* cannot be selected from groups", "name the keys and the aggregates");
    Relation starred{.bindings = relation_.bindings};
    if (!item.star_of.text.empty()) {
      const Binding* binding = relation_.find_binding(item.star_of.text);
      if (!binding)
        return fail_at(item.star_of.span, fmt::format("nothing in FROM is called '{}'", item.star_of.text));
      starred.bindings = {*binding};
    }
    std::vector<std::string> excluded;
    for (const sql::Name& name : item.exclude) excluded.push_back(name.text);
    const auto is_excluded = [excluded](const std::string& name) {
      return std::any_of(excluded.begin(), excluded.end(),
                         [&](const std::string& each) { return equals_ignoring_case(each, name); });
    };
    for (const Binding& binding : starred.bindings) {
      for (NamedColumn column : binding.columns) {
        if (!column.shown.spread && (is_excluded(column.shown.name) || find_output(column.shown.name)))
          continue;
        if (column.shown.name == "event_time") column.value = relation_.event_time;
        if (column.shown.spread)
          column.shown.except.insert(column.shown.except.end(), excluded.begin(), excluded.end());
        from_star_.push_back(column.shown.name);
        add_column(std::move(column));
      }
      output_.payload_is_fields |= binding.payload_is_fields && starred.bindings.size() == 1;
    }
    if (!starred.is_open() || output_.open) return {};
    output_.open = [starred, is_excluded](const Path& path, Span span, bool optional) -> Result<ExprPtr> {
      if (is_excluded(path[0].name) && !optional)
        return fail_at(span, fmt::format("'{}' was excluded", path[0].name));
      return starred.open(path, span, optional);
    };
    return {};
  }

  Exprs selected() const {
    Exprs values;
    for (const NamedColumn& column : output_.columns) {
      if (column.starred) values.push_back(column.value());
    }
    return values;
  }

  Result<Exprs> bind_order(const std::vector<sql::OrderItem>& order) {
    Exprs keys;
    for (const sql::OrderItem& item : order) {
      if (output_.open && item.expr->literal.get().is(Type::Int))
        return fail_at(item.expr->span, "the columns of a * have no numbers", "name the column");
      const std::optional<std::size_t> index = WEIR_TRY(ordinal(*item.expr, selected().size()));
      const NamedColumn* named =
          item.expr->kind == sql::Expr::Kind::Column ? output_.find(path_of(item.expr->name)[0]) : nullptr;
      keys.push_back(index   ? selected()[*index]
                     : named ? named->value()
                             : WEIR_TRY(scope_.bind(*item.expr, Clause::Output)));
    }
    return keys;
  }

  Result<void> keep_first_of_each() {
    const operators::HistoryCall number{.function = operators::find_history_function("row_number"),
                                        .output = builder_.plan.names.add("copy")};
    builder_.append_keyed(relation_,
                          std::bind_front(operators::make_history, builder_.keying(relation_, selected()),
                                          std::vector{number}));
    return builder_.filter(
        relation_,
        WEIR_TRY(expr::call("=", {expr::column(number.output), expr::constant(Value::integer(1))})));
  }

  Builder& builder_;
  const sql::Select& select_;
  Relation relation_;
  SelectScope scope_;
  Binding output_;
  std::vector<std::string> from_star_;
};

}  // namespace

Result<Relation> plan_select(Builder& builder, const sql::Select& select, const sql::Query* sorted_by) {
  constexpr std::size_t kMaxColumns = 4096;
  if (std::max({select.items.size(), select.group_by.size(), sorted_by ? sorted_by->order_by.size() : 0}) >
      kMaxColumns)
    return fail_at(select.span,
                   fmt::format("SELECT, GROUP BY and ORDER BY may each list {} columns", kMaxColumns));
  Relation input = select.from ? WEIR_TRY(plan_from(builder, *select.from)) : plan_one_row(builder);
  return SelectPlanner(builder, select, std::move(input)).plan(sorted_by);
}

}  // namespace weir::plan
