#pragma once

#include "expr/binder.h"
#include "sql/parser.h"

namespace weir {

// The columns are named a, b, c and so on.
class LetterScope : public expr::Scope {
 public:
  Result<expr::ExprPtr> resolve(const Path& path, Span) override {
    expr::ExprPtr value = expr::column(path[0].name[0] - 'a');
    for (std::size_t i = 1; i < path.size(); ++i) value = WEIR_TRY(expr::member(value, path[i]));
    return value;
  }
  Result<expr::ExprPtr> compile(std::string_view text) {
    return expr::bind(*WEIR_TRY(sql::parse_expression(text)), *this);
  }
};

}  // namespace weir
