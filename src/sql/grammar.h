#pragma once

#include <span>

#include "sql/cursor.h"

namespace weir::sql {

// How tightly an operator binds, as in PostgreSQL and DuckDB.
enum class Precedence {
  Lowest,
  Or,
  And,
  Not,
  Is,
  Comparison,
  Membership,
  Bits,
  Sum,
  Product,
  Power,
  Zone,
  Sign
};

// Recursive descent, with Pratt's method for operators. After an error the functions still return whole
// nodes, which the caller throws away.
class Grammar {
 public:
  explicit Grammar(Cursor& in) : in_(in) {}

  std::vector<Statement> statements();
  ExprPtr whole_expression();

 private:
  using Node = std::shared_ptr<Expr>;
  struct WindowUse {
    Node call;
    Name window;
  };
  struct Windows {
    std::vector<std::pair<Name, Over>> defined;
    std::vector<WindowUse> uses;
  };

  // parse_statement.cpp
  Statement statement();
  void create(Statement& statement);
  void show(Statement& statement);
  void rule_outputs(Statement& statement);
  ObjectKind object_kind();
  std::vector<Name> names(std::string_view what);
  std::vector<Name> bracketed_names(std::string_view what);

  // parse_query.cpp
  QueryPtr query();
  void with_clause(Query& query);
  void branches(Query& query);
  Select select();
  void select_clauses(Select& select);
  std::vector<SelectItem> select_items();
  SelectItem select_item();
  std::vector<OrderItem> order_by();
  Alarm alarm();

  // parse_from.cpp
  FromPtr from();
  bool join_kind(From& join);
  FromPtr source();
  std::shared_ptr<From> simple_source();
  std::shared_ptr<From> values();

  // parse_pattern.cpp
  std::shared_ptr<const MatchRecognize> match_recognize();
  void after_match(MatchRecognize& match);
  Pattern alternatives();
  Pattern sequence();
  Pattern quantified(Pattern part);
  Pattern pattern_part();
  Pattern permutations();

  // parse_operators.cpp
  ExprPtr expression(Precedence above = Precedence::Lowest);
  std::vector<ExprPtr> expressions();
  ExprPtr prefixed();
  ExprPtr postfixed();
  ExprPtr infix(const ExprPtr& left, Precedence above);  // Null if no such operator follows.
  ExprPtr connective(const ExprPtr& left, std::string_view word, Precedence precedence);
  ExprPtr is_test(const ExprPtr& left);
  ExprPtr membership(const ExprPtr& left);

  // parse_primary.cpp
  ExprPtr primary();
  ExprPtr bracketed();
  ExprPtr case_expression();
  ExprPtr object_literal();
  ExprPtr type_name();
  void refuse_subquery();
  Node node(Expr::Kind kind, Span start, std::vector<ExprPtr> args = {});
  Node call(std::string_view name, Span start, std::vector<ExprPtr> args);
  Node literal(Value value, Span start);
  void measure(Expr& expr);

  // parse_literal.cpp
  ExprPtr number(Span start, bool negative);
  ExprPtr keyword_literal();  // Null if there is none here.
  ExprPtr interval();

  // parse_call.cpp
  ExprPtr function_call();
  bool special_arguments(Expr& call);
  void trim_arguments(Expr& call);
  void arguments(Expr& call);
  void ordered_aggregate(Expr& call);
  NamedArg named_argument(std::span<const NamedArg> earlier);

  // parse_window.cpp
  void over(const Node& call);
  Over window_body(Name& base);
  void frame(Over& over);
  void window_clause();
  void inherit(Over& over, const Name& base);
  void substitute_windows();

  Cursor& in_;
  Windows windows_;
  std::size_t permuted_parts_ = 0;
  bool in_measures_ = false;
};

}  // namespace weir::sql
