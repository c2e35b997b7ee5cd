#include "base/text.h"
#include "sql/grammar.h"

namespace weir::sql {
namespace {

using enum Precedence;

struct BinaryOperator {
  std::string_view phrase, function;
  Precedence precedence;
};

constexpr BinaryOperator kBinaryOperators[] = {{"=", "=", Comparison},   {"==", "=", Comparison},
                                               {"<>", "<>", Comparison}, {"!=", "<>", Comparison},
                                               {"<", "<", Comparison},   {"<=", "<=", Comparison},
                                               {">", ">", Comparison},   {">=", ">=", Comparison},
                                               {"||", "||", Bits},       {"&", "&", Bits},
                                               {"|", "|", Bits},         {"<<", "<<", Bits},
                                               {">>", ">>", Bits},       {"~", "regexp_full_match", Bits},
                                               {"+", "+", Sum},          {"-", "-", Sum},
                                               {"*", "*", Product},      {"/", "/", Product},
                                               {"//", "//", Product},    {"%", "%", Product},
                                               {"**", "pow", Power},     {"^", "pow", Power}};

}  // namespace

ExprPtr Grammar::whole_expression() {
  ExprPtr whole = expression();
  if (!in_.is(Token::Kind::End)) in_.fail_expecting("an operator or the end of the expression");
  substitute_windows();
  return whole;
}

ExprPtr Grammar::expression(Precedence above) {
  const Cursor::Nesting nesting(in_);
  ExprPtr left = prefixed();
  while (ExprPtr longer = infix(left, above)) left = std::move(longer);
  return left;
}

std::vector<ExprPtr> Grammar::expressions() {
  std::vector<ExprPtr> all;
  do all.push_back(expression());
  while (in_.more_items());
  return all;
}

ExprPtr Grammar::prefixed() {
  const Span start = in_.here();
  if (in_.accept("NOT")) return call("not", start, {expression(Not)});
  if (in_.accept("~")) return call("~", start, {expression(Sign)});
  if (in_.accept("+")) return expression(Sign);
  if (!in_.accept("-")) return postfixed();
  if (in_.is(Token::Kind::Number) && !in_.at("::", 1)) return number(start, true);
  return call("negate", start, {expression(Sign)});
}

ExprPtr Grammar::postfixed() {
  const Span start = in_.here();
  ExprPtr base = primary();
  for (;;) {
    if (in_.accept(".")) {
      Name name = in_.any_name("a field's name");
      Node member = node(Expr::Kind::Member, start, {base});
      if (in_.at("("))
        in_.fail(name.span, "a function cannot follow a dot", fmt::format("write {}(...)", name.text));
      member->name = std::move(name);
      base = member;
    } else if (in_.accept("[")) {
      ExprPtr index = in_.at(":") ? base : expression();
      if (in_.at(":")) in_.fail(in_.here(), "slices are not supported", "use list_slice() or substr()");
      in_.expect("]");
      base = node(Expr::Kind::Subscript, start, {base, index});
    } else if (in_.accept("::")) {
      base = call("cast", start, {base, type_name()});
    } else if (const bool text = in_.accept("->>"); text || in_.accept("->")) {
      const ExprPtr path = in_.accept("-") ? number(in_.here(), true) : primary();
      base = call(text ? "json_extract_string" : "json_extract", start, {base, path});
    } else {
      return base;
    }
  }
}

ExprPtr Grammar::infix(const ExprPtr& left, Precedence above) {
  if (in_.is(Token::Kind::Symbol)) {
    if (in_.at("=>")) in_.fail(in_.here(), "=> only gives an option its value", "did you mean >=?");
    for (const BinaryOperator& op : kBinaryOperators) {
      if (op.precedence <= above || !in_.at(op.phrase)) continue;
      in_.take();
      Node result = call(op.function, left->span, {left, expression(op.precedence)});
      if (op.precedence == Comparison && in_.at_any({"<", "<=", ">", ">="}))
        in_.fail(in_.here(), "comparisons cannot be chained", "join them with AND, or use BETWEEN");
      return result;
    }
    return nullptr;
  }
  if (above < Or && in_.accept("OR")) return connective(left, "OR", Or);
  if (above < And && in_.accept("AND")) return connective(left, "AND", And);
  if (above < Is && in_.accept("IS")) return is_test(left);
  if (above < Zone && in_.accept("AT TIME ZONE"))
    return call("timezone", left->span, {expression(Zone), left});
  return above < Membership ? membership(left) : nullptr;
}

ExprPtr Grammar::connective(const ExprPtr& left, std::string_view word, Precedence precedence) {
  std::vector<ExprPtr> terms{left};
  do terms.push_back(expression(precedence));
  while (in_.accept(word));
  return call(to_lower(word), left->span, std::move(terms));
}

ExprPtr Grammar::is_test(const ExprPtr& left) {
  const bool negated = in_.accept("NOT");
  const Span start = left->span;
  if (in_.accept("NULL") || in_.accept("UNKNOWN"))
    return call(negated ? "is_not_null" : "is_null", start, {left});
  ExprPtr test;
  if (in_.accept("TRUE")) {
    test = call("is_true", start, {left});
  } else if (in_.accept("FALSE")) {
    test = call("is_false", start, {left});
  } else {
    if (!in_.accept("DISTINCT FROM")) in_.fail_expecting("NULL, TRUE, FALSE or DISTINCT FROM");
    test = call("is_distinct_from", start, {left, expression(Is)});
  }
  return negated ? call("not", start, {test}) : test;
}

ExprPtr Grammar::membership(const ExprPtr& left) {
  const bool negated = in_.at("NOT") && in_.at_any({"IN", "BETWEEN", "LIKE", "ILIKE", "SIMILAR TO"}, 1);
  if (negated) in_.take();
  std::vector<ExprPtr> args{left};
  std::string_view function;
  if (in_.accept("IN (")) {
    function = "in";
    refuse_subquery();
    for (ExprPtr& item : expressions()) args.push_back(std::move(item));
    in_.close(")");
  } else if (in_.accept("IN")) {
    function = "contains";
    args.insert(args.begin(), expression(Membership));
  } else if (in_.accept("BETWEEN")) {
    function = "between";
    args.push_back(expression(Membership));
    in_.expect("AND");
    args.push_back(expression(Membership));
  } else if (const bool exact = in_.accept("LIKE"); exact || in_.accept("ILIKE")) {
    function = exact ? "like" : "ilike";
    args.push_back(expression(Membership));
    if (in_.accept("ESCAPE")) args.push_back(expression(Membership));
  } else if (in_.accept("SIMILAR TO")) {
    function = "regexp_full_match";
    args.push_back(expression(Membership));
  } else {
    return nullptr;
  }
  const ExprPtr test = call(function, left->span, std::move(args));
  return negated ? call("not", left->span, {test}) : test;
}

}  // namespace weir::sql
