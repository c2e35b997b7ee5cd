#pragma once

#include <span>

#include "expr/expr.h"
#include "sql/ast.h"

namespace weir::expr {

// What the names in an expression mean where it stands.
class Scope {
 public:
  virtual ~Scope() = default;

  // `a`, `a.b` or `a.b[0].c`: the longest run of names and constant subscripts.
  virtual Result<ExprPtr> resolve(const Path& path, Span span) = 0;
  // Offered every call before anything else, so that aggregates and the like can be taken over. Null
  // declines.
  virtual Result<ExprPtr> intercept(const sql::Expr&) { return nullptr; }
  // The CREATE FUNCTION of that lower-case name.
  virtual const sql::Statement* user_function(std::string_view) const { return nullptr; }
  // Functions that are not scalar built-ins, for suggestions.
  virtual std::vector<std::string> other_function_names() const { return {}; }
};

// Users' functions are expanded in place. Their bodies see only their parameters, and an error in one is
// reported at the call.
Result<ExprPtr> bind(const sql::Expr& syntax, Scope& scope);

bool is_scalar_function(std::string_view name);

}  // namespace weir::expr
