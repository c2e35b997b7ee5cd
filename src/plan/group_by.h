#pragma once

#include "operators/window/windows.h"
#include "plan/scope.h"

namespace weir::plan {

// Gathers the keys, window and aggregates of a GROUP BY while expressions are bound, and then adds its
// operator.
class GroupBy {
 public:
  GroupBy(Builder& builder, Relation& relation);

  Result<void> set_window(const sql::Expr& call);
  void add_key(const ExprPtr& key);
  ExprPtr add_aggregate(operators::AggregateCall call);

  bool has_window() const { return kind_ != Kind::None; }
  bool is_key(const ExprPtr& value) const;
  // Null unless it is window_start or window_end, and there is a window.
  ExprPtr window_bound(const PathStep& name);
  // Restates an expression over the input's columns in terms of the group's. Later columns pass as they are.
  Result<ExprPtr> lift(const ExprPtr& value, Span span) const;
  void allow(const ExprPtr& later_column) { later_.push_back(later_column->column); }

  void add_operator();

 private:
  enum class Kind { None, Time, Count, Session };
  Result<void> set_count_window(const sql::Expr& call, const sql::Expr& rows, const sql::Expr* every);
  Result<void> set_time_window(const sql::Expr& call, const sql::Expr* every);
  std::function<operators::OperatorPtr()> make_operator(operators::Grouping grouping) const;

  Builder& builder_;
  Relation& relation_;
  Kind kind_ = Kind::None;
  operators::TimeWindow window_;  // For counts too.
  Exprs keys_;
  std::vector<operators::AggregateCall> aggregates_;
  std::map<std::string, ColumnId> known_aggregates_;
  operators::ColumnList key_columns_, aggregate_columns_, later_;
  ColumnId start_, end_, time_;
};

}  // namespace weir::plan
