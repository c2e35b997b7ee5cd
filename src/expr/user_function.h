#pragma once

#include "expr/binder.h"

namespace weir::expr {

// The body of the user's function that `call` names, with the arguments in place of its parameters and the
// user's functions that it calls written out too. Every new node has the call's span, and takes one from
// `budget`.
Result<sql::ExprPtr> expand_user_function(const sql::Expr& call, const Scope& scope, std::uint32_t& budget);

}  // namespace weir::expr
