#pragma once

#include "plan/group_by.h"
#include "plan/history_calls.h"

namespace weir::plan {

// Names inside one SELECT: its input's columns, its own aliases, and its aggregates and history functions.
class SelectScope final : public RowScope {
 public:
  SelectScope(Builder& builder, Relation& relation, const sql::Select& select)
      : RowScope(builder, relation),
        row_history(builder),
        group_history(builder),
        select_(select),
        items_(select.items.size()) {}

  enum class Clause {
    Where,  // Before history functions advance.
    Rows,   // ALARM, GROUP BY and the arguments of aggregates.
    Output  // The select list, HAVING, QUALIFY and ORDER BY.
  };
  Result<ExprPtr> bind(const sql::Expr& syntax, Clause clause);
  // In order; later items may use the aliases of earlier ones.
  Result<ExprPtr> bind_item(std::size_t index);
  // History functions in the select list must see every row, and not only those that an ALARM lets through.
  Result<void> bind_history_before_alarm();
  // The item that has this bare name as its alias.
  std::optional<std::size_t> find_alias(const PathStep& name) const;

  Result<ExprPtr> resolve(const Path& path, Span span) override;
  Result<ExprPtr> intercept(const sql::Expr& call) override;

  std::optional<GroupBy> group;
  HistoryCalls row_history, group_history;

 private:
  bool is_grouped() const { return group && clause_ == Clause::Output; }
  Result<ExprPtr> resolve_in_group(const Path& path, Span span);
  Result<ExprPtr> alias_value(std::size_t index);

  const sql::Select& select_;
  Exprs items_;
  Clause clause_ = Clause::Where;
  std::size_t visible_items_ =
      SIZE_MAX;  // Only those before an item are visible in it, so aliases cannot loop.
  std::map<std::size_t, ExprPtr> row_aliases_;
  std::map<const sql::Expr*, ExprPtr> before_alarm_;
  int alias_depth_ = 0;
};

// Whether the expression uses a column of this name.
bool mentions(const sql::Expr& syntax, const PathStep& name);

}  // namespace weir::plan
