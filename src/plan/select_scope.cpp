#include "plan/select_scope.h"

namespace weir::plan {

namespace {
constexpr int kMaxAliasDepth = 16;
}

bool mentions(const sql::Expr& syntax, const PathStep& name) {
  return any_part(syntax, [&](const sql::Expr& part) {
    return (part.kind == sql::Expr::Kind::Column || part.kind == sql::Expr::Kind::Member) &&
           names_match(name, part.name.text);
  });
}

Result<ExprPtr> SelectScope::bind(const sql::Expr& syntax, Clause clause) {
  const Clause outer = std::exchange(clause_, clause);
  Result<ExprPtr> value = expr::bind(syntax, *this);
  if (value && is_grouped()) value = group->lift(*value, syntax.span);
  clause_ = outer;
  return value;
}

Result<ExprPtr> SelectScope::bind_item(std::size_t index) {
  visible_items_ = index;
  items_[index] = WEIR_TRY(bind(*select_.items[index].expr, Clause::Output));
  visible_items_ = SIZE_MAX;
  return items_[index];
}

Result<void> SelectScope::bind_history_before_alarm() {
  for (std::size_t i = 0; i < select_.items.size(); ++i) {
    if (!select_.items[i].expr) continue;
    std::vector<const sql::Expr*> calls;
    any_part(*select_.items[i].expr, [&](const sql::Expr& part) {
      if (part.over && !mentions(part, {"alarm"})) calls.push_back(&part);
      return false;
    });
    visible_items_ = i;
    for (const sql::Expr* call : calls) before_alarm_[call] = WEIR_TRY(bind(*call, Clause::Rows));
  }
  visible_items_ = SIZE_MAX;
  return {};
}

std::optional<std::size_t> SelectScope::find_alias(const PathStep& name) const {
  for (std::size_t i = 0; i < std::min(visible_items_, select_.items.size()); ++i) {
    if (select_.items[i].expr && names_match(name, select_.items[i].alias.text)) return i;
  }
  return std::nullopt;
}

// Null if the alias cannot be used in this clause.
Result<ExprPtr> SelectScope::alias_value(std::size_t index) {
  if (clause_ == Clause::Output) return items_[index];
  const sql::Expr& syntax = *select_.items[index].expr;
  const auto comes_later = [&](const sql::Expr& part) {
    return is_aggregate_call(part) || (part.over && !before_alarm_.contains(&part)) ||
           (part.kind == sql::Expr::Kind::Column && part.name.text.starts_with("window_"));
  };
  if (any_part(syntax, comes_later) || alias_depth_ >= kMaxAliasDepth) return nullptr;
  if (!row_aliases_.contains(index)) {
    const std::size_t visible = std::exchange(visible_items_, index);
    ++alias_depth_;
    const Result<ExprPtr> value = expr::bind(syntax, *this);
    --alias_depth_;
    visible_items_ = visible;
    row_aliases_[index] = value.value_or(nullptr);
  }
  return row_aliases_[index];
}

Result<ExprPtr> SelectScope::resolve_in_group(const Path& path, Span span) {
  if (const ExprPtr bound = group->window_bound(path[0])) return follow(bound, path, 1);
  const std::optional<std::size_t> alias = find_alias(path[0]);
  if (!alias) return relation_.resolve(path, span);
  ExprPtr column = WEIR_TRY(relation_.find_listed(path, span));
  if (!column && relation_.is_open()) column = WEIR_TRY(relation_.open(path, span, true));
  if (column && group->is_key(column)) return column;
  return follow(items_[*alias], path, 1);
}

// A column comes before an alias, as in DuckDB. With no schema, only each row can tell whether it has that
// column.
Result<ExprPtr> SelectScope::resolve(const Path& path, Span span) {
  WEIR_TRY(builder_.check_size(span));
  if (is_grouped()) return resolve_in_group(path, span);
  if (const ExprPtr listed = WEIR_TRY(relation_.find_listed(path, span))) return listed;
  const std::optional<std::size_t> alias = find_alias(path[0]);
  const bool renames_itself = alias && relation_.is_open() &&
                              mentions(*select_.items[*alias].expr, path[0]) &&
                              select_.items[*alias].expr->kind != sql::Expr::Kind::Member;
  const ExprPtr aliased = alias && !renames_itself ? WEIR_TRY(alias_value(*alias)) : nullptr;
  if (!aliased) return relation_.open(path, span, false);
  const ExprPtr value = WEIR_TRY(follow(aliased, path, 1));
  if (!relation_.is_open()) return value;
  return expr::call("first_present", {WEIR_TRY(relation_.open(path, span, true)), value}, span);
}

Result<ExprPtr> SelectScope::intercept(const sql::Expr& call) {
  if (const auto bound = before_alarm_.find(&call); bound != before_alarm_.end() && bound->second)
    return bound->second;
  const bool known =
      operators::find_aggregate(call.name.text) || operators::find_history_function(call.name.text);
  if (call.over && known && is_grouped()) {
    const ExprPtr column =
        WEIR_TRY(group_history.bind(call, relation_, *this, [this](const ExprPtr& value, Span span) {
          return group->lift(value, span);
        }));
    group->allow(column);
    return column;
  }
  if (call.over && known && clause_ != Clause::Where) {
    return row_history.bind(call, relation_, *this, [](const ExprPtr& value, Span) { return value; });
  }
  if (is_grouped() && is_aggregate_call(call)) {
    clause_ = Clause::Rows;
    const Result<operators::AggregateCall> aggregate = bind_aggregate(builder_, call, *this);
    clause_ = Clause::Output;
    return group->add_aggregate(WEIR_TRY(aggregate));
  }
  if (is_grouped() && call.name.text == "now" && call.args.empty()) return relation_.event_time();
  return RowScope::intercept(call);
}

}  // namespace weir::plan
