#include "sql/parser.h"

#include "sql/grammar.h"

namespace weir::sql {
namespace {

template <typename Tree>
Result<Tree> parse(std::string_view text, Tree (Grammar::*rule)()) {
  if (text.size() > kMaxSqlBytes) return fail("the SQL is longer than {} MiB", kMaxSqlBytes >> 20);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return fail("the SQL is in UTF-16: save it as UTF-8");
  Cursor cursor(text, WEIR_TRY(tokenize(text)));
  Grammar grammar(cursor);
  Tree tree = (grammar.*rule)();
  if (cursor.error()) return Failure(*cursor.error());
  return tree;
}

}  // namespace

Result<std::vector<Statement>> parse_statements(std::string_view text) {
  return parse(text, &Grammar::statements);
}

Result<ExprPtr> parse_expression(std::string_view text) { return parse(text, &Grammar::whole_expression); }

}  // namespace weir::sql
