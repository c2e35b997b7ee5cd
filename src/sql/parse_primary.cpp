#include <algorithm>

#include "base/text.h"
#include "sql/grammar.h"
#include "sql/parser.h"

namespace weir::sql {

ExprPtr Grammar::primary() {
  const Span start = in_.here();
  if (in_.is(Token::Kind::Number)) return number(start, false);
  if (in_.is(Token::Kind::Text)) return literal(Value::text(unquote(in_.take())), start);
  if (in_.accept("(")) return bracketed();
  if (in_.accept("CASE")) return case_expression();
  if (in_.accept("{")) return object_literal();
  if (in_.accept("[") || in_.accept("ARRAY [")) {
    std::vector<ExprPtr> items = in_.at("]") ? std::vector<ExprPtr>() : expressions();
    in_.close("]");
    return call("list_value", start, std::move(items));
  }
  if (ExprPtr constant = keyword_literal()) return constant;
  if (in_measures_ && in_.at_any({"RUNNING", "FINAL"}) && in_.is(Token::Kind::Word, 1) && in_.at("(", 2)) {
    const std::string semantics = to_lower(in_.take());
    return call(semantics, start, {function_call()});
  }
  if (in_.at_name() && in_.at("(", 1)) return function_call();
  if (!in_.at_name() && !in_.at_reserved()) in_.fail_expecting("an expression");
  // Where an expression is due, this is the column, as in CASE alarm WHEN.
  Name name = in_.at("ALARM WHEN") ? in_.any_name("an expression") : in_.name("an expression");
  Node column = node(Expr::Kind::Column, start);
  column->name = std::move(name);
  return column;
}

ExprPtr Grammar::bracketed() {
  const Span start = in_.previous();
  refuse_subquery();
  // The node is still ours alone, and its span must cover the brackets for what is built on it.
  const Node inner = std::const_pointer_cast<Expr>(expression());
  in_.expect(")");
  inner->span = in_.since(start);
  return inner;
}

void Grammar::refuse_subquery() {
  if (in_.at_any({"SELECT", "FROM"}) || (in_.at("WITH") && in_.at("AS", 2)))
    in_.fail(in_.here(), "a subquery inside an expression is not supported",
             "put it in FROM, or JOIN a table");
}

// case(when, then, ..., else), or case_of(subject, when, then, ..., else).
ExprPtr Grammar::case_expression() {
  const Span start = in_.previous();
  std::vector<ExprPtr> args;
  const bool has_subject = !in_.at("WHEN");
  if (has_subject) args.push_back(expression());
  in_.expect("WHEN");
  do {
    args.push_back(expression());
    in_.expect("THEN");
    args.push_back(expression());
  } while (in_.accept("WHEN"));
  args.push_back(in_.accept("ELSE") ? expression() : literal({}, start));
  in_.expect("END");
  return call(has_subject ? "case_of" : "case", start, std::move(args));
}

ExprPtr Grammar::object_literal() {
  const Span start = in_.previous();
  std::vector<ExprPtr> args;
  for (bool more = !in_.at("}"); more; more = in_.more_items()) {
    const Span key = in_.here();
    args.push_back(in_.is(Token::Kind::Text) ? primary()
                                             : literal(Value::text(in_.any_name("a key").text), key));
    in_.expect(":");
    args.push_back(expression());
  }
  in_.close("}");
  return call("json_object", start, std::move(args));
}

// As text: "integer", "decimal(5,2)", "varchar[]".
ExprPtr Grammar::type_name() {
  const Span start = in_.here();
  std::string name = to_lower(in_.name("a type").text);
  if (name == "double") in_.accept("PRECISION");
  if (name == "timestamp" && !in_.accept("WITH TIME ZONE")) in_.accept("WITHOUT TIME ZONE");
  if (in_.accept("(")) {
    name += fmt::format("({}", in_.whole_number("a width"));
    if (in_.accept(",")) name += fmt::format(",{}", in_.whole_number("a scale"));
    in_.expect(")");
    name += ')';
  }
  while (in_.accept("[ ]")) name += "[]";
  return literal(Value::text(name), start);
}

Grammar::Node Grammar::node(Expr::Kind kind, Span start, std::vector<ExprPtr> args) {
  auto expr = std::make_shared<Expr>();
  expr->kind = kind;
  expr->span = in_.since(start);
  expr->args = std::move(args);
  measure(*expr);
  return expr;
}

Grammar::Node Grammar::call(std::string_view name, Span start, std::vector<ExprPtr> args) {
  Node expr = node(Expr::Kind::Call, start, std::move(args));
  expr->name = {std::string(name), false, expr->span};
  return expr;
}

Grammar::Node Grammar::literal(Value value, Span start) {
  Node expr = node(Expr::Kind::Literal, start);
  expr->literal.assign(value);
  return expr;
}

void Grammar::measure(Expr& expr) {
  const auto stand_on = [&](const ExprPtr& part) {
    expr.height = std::max(expr.height, part ? part->height + 1 : 1);
  };
  for (const ExprPtr& arg : expr.args) stand_on(arg);
  for (const NamedArg& arg : expr.named_args) stand_on(arg.value);
  stand_on(expr.filter);
  if (expr.over) {
    for (const ExprPtr& key : expr.over->partition_by) stand_on(key);
    for (const OrderItem& item : expr.over->order_by) stand_on(item.expr);
    stand_on(expr.over->preceding);
  }
  if (expr.height > kMaxExpressionHeight)
    in_.fail(in_.here(), fmt::format("this expression is more than {} operations deep", kMaxExpressionHeight),
             "bracket it into groups");
}

}  // namespace weir::sql
