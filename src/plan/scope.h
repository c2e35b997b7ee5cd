#pragma once

#include "expr/binder.h"
#include "operators/aggregate/aggregate.h"
#include "plan/builder.h"

namespace weir::plan {

// Knows users' functions, and says where aggregates, windows and history functions belong when it meets one.
class CatalogScope : public expr::Scope {
 public:
  explicit CatalogScope(Builder& builder) : builder_(builder) {}

  Result<ExprPtr> intercept(const sql::Expr& call) override;
  const sql::Statement* user_function(std::string_view name) const override;
  std::vector<std::string> other_function_names() const override;

 protected:
  Builder& builder_;
};

// The columns of a relation, a row at a time.
class RowScope : public CatalogScope {
 public:
  RowScope(Builder& builder, const Relation& relation) : CatalogScope(builder), relation_(relation) {}

  Result<ExprPtr> resolve(const Path& path, Span span) override;
  Result<ExprPtr> intercept(const sql::Expr& call) override;

 protected:
  const Relation& relation_;
};

Result<Exprs> bind_all(const std::vector<sql::ExprPtr>& syntax, expr::Scope& scope);
Result<operators::AggregateCall> bind_aggregate(Builder& builder, const sql::Expr& call,
                                                expr::Scope& arguments);

bool is_window_call(const sql::Expr& syntax);
bool is_aggregate_call(const sql::Expr& syntax);
// Whether the expression or any part of it passes the test.
bool any_part(const sql::Expr& syntax, const std::function<bool(const sql::Expr&)>& test);
// Refuses an ORDER BY that is not by rising event time, the only order in which a stream can be handled.
Result<void> check_time_order(const std::vector<sql::OrderItem>& order, const Builder& builder,
                              const Relation& relation, expr::Scope& scope);
// The name that a selected expression gets.
std::string output_name(const sql::SelectItem& item);

}  // namespace weir::plan
