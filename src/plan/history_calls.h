#pragma once

#include "operators/history/history.h"
#include "plan/scope.h"

namespace weir::plan {

// Gathers `f(...) OVER (...)` while expressions are bound, and then adds the operators that compute them.
class HistoryCalls {
 public:
  explicit HistoryCalls(Builder& builder) : builder_(builder) {}

  // Applied to each argument and partition key once it is bound.
  using Lift = std::function<Result<ExprPtr>(const ExprPtr&, Span)>;
  Result<ExprPtr> bind(const sql::Expr& call, const Relation& relation, expr::Scope& scope, const Lift& lift);
  ExprPtr add(const Exprs& partition, operators::HistoryCall call);
  void add_operators(Relation& relation);

 private:
  struct Step {
    Exprs partition;
    std::vector<operators::HistoryCall> calls;
  };
  Result<Exprs> bind_arguments(const sql::Expr& call, const operators::HistoryFunction& function,
                               expr::Scope& scope);
  Result<operators::Frame> bind_frame(const sql::Over& over);

  Builder& builder_;
  std::vector<Step> steps_;
  std::map<std::string, ColumnId> known_;
};

// Whether two lists compute the same.
bool same(const Exprs& a, const Exprs& b);
// Tells calls apart by their columns' numbers, since two columns may share a name.
std::string identify(std::string description, const Exprs& inputs);

}  // namespace weir::plan
