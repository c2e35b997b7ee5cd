#pragma once

#include "operators/history/history.h"
#include "operators/relational/relational.h"
#include "plan/scope.h"

namespace weir::plan {

// Gathers `f(...) OVER (...)` while expressions are bound, and then adds the operators that compute them.
class HistoryCalls {
 public:
  explicit HistoryCalls(Builder& builder) : builder_(builder) {}

  using Order = std::vector<operators::SortKey>;
  // Applied to each argument and partition key once it is bound.
  using Lift = std::function<Result<ExprPtr>(const ExprPtr&, Span)>;
  Result<ExprPtr> bind(const sql::Expr& call, const Relation& relation, expr::Scope& scope, const Lift& lift);
  // With no `order`, it takes rows in time order.
  ExprPtr add(const Exprs& partition, operators::HistoryCall call, const Order& order = {});
  void add_operators(Relation& relation);

 private:
  struct Step {
    Exprs partition;
    std::vector<operators::HistoryCall> calls;
    Order order;
    std::string identity;  // Of the partition and the order.
  };

  Result<Order> bind_order(const sql::Expr& call, const Relation& relation, expr::Scope& scope,
                           const Lift& lift);
  void add_sorted_step(Relation& relation, Step step);
  Result<Exprs> bind_arguments(const sql::Expr& call, const operators::HistoryFunction& function,
                               expr::Scope& scope);
  Result<operators::Frame> bind_frame(const sql::Over& over);

  Builder& builder_;
  // Those in time order run first, while rows of equal time are still in the order they came.
  std::vector<Step> timed_steps_, sorted_steps_;
  std::map<std::string, ColumnId> known_;
};

// Tells calls apart by their columns' numbers, since two columns may share a name.
std::string identify(std::string description, const Exprs& inputs);

}  // namespace weir::plan
