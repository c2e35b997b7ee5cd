#include <algorithm>

#include "base/text.h"
#include "sql/grammar.h"

namespace weir::sql {
namespace {

constexpr std::size_t kMaxOptions = 256;

bool is_any(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

// In these, `word = value` can only be a slip for `word => value`.
bool takes_options(std::string_view function) {
  return is_any(function, {"topic", "file", "http", "udp", "op", "tumble", "hop", "session", "deadband",
                           "counter_delta"});
}

}  // namespace

ExprPtr Grammar::function_call() {
  const Span start = in_.here();
  Name name = in_.name("a function");
  name.text = to_lower(name.text);
  const Node result = node(Expr::Kind::Call, start);
  result->name = std::move(name);
  in_.expect("(");
  refuse_subquery();
  if (!special_arguments(*result)) arguments(*result);
  in_.close(")");
  if (result->name.text.starts_with("percentile_") && in_.accept("WITHIN GROUP (")) {
    result->name.text.replace(0, std::string_view("percentile").size(), "quantile");
    in_.expect("ORDER BY");
    result->args.insert(result->args.begin(), expression());
    in_.expect(")");
  }
  if (in_.accept("FILTER (")) {
    in_.accept("WHERE");
    result->filter = expression();
    in_.expect(")");
  }
  if (in_.accept("OVER")) over(result);
  result->span = in_.since(start);
  measure(*result);
  return result;
}

// The standard's functions that have keywords between their arguments.
bool Grammar::special_arguments(Expr& call) {
  const std::string& name = call.name.text;
  if (name == "cast" || name == "try_cast") {
    call.args.push_back(expression());
    in_.expect("AS");
    call.args.push_back(type_name());
  } else if (name == "extract") {
    call.name.text = "date_part";
    const Span part = in_.here();
    call.args.push_back(in_.is(Token::Kind::Text)
                            ? primary()
                            : literal(Value::text(in_.name("a part such as HOUR").text), part));
    in_.expect("FROM");
    call.args.push_back(expression());
  } else if (name == "position") {
    call.name.text = "strpos";
    const ExprPtr needle = expression(Precedence::Membership);
    in_.expect("IN");
    call.args = {expression(), needle};
  } else if (name == "substring") {
    call.args = expressions();
    if (in_.accept("FROM")) call.args.push_back(expression());
    if (in_.at("FOR") && call.args.size() == 1) call.args.push_back(literal(Value::integer(1), in_.here()));
    if (in_.accept("FOR")) call.args.push_back(expression());
  } else if (name == "trim") {
    trim_arguments(call);
  } else {
    return false;
  }
  return true;
}

void Grammar::trim_arguments(Expr& call) {
  if (in_.at_any({"LEADING", "TRAILING", "BOTH"}) && !in_.at_any({")", ","}, 1)) {
    call.name.text = in_.at("LEADING") ? "ltrim" : in_.at("TRAILING") ? "rtrim" : "trim";
    in_.take();
  }
  if (!in_.at("FROM")) call.args = expressions();
  if (in_.accept("FROM")) call.args.insert(call.args.begin(), expression());
}

void Grammar::arguments(Expr& call) {
  if (in_.at(")") || (call.name.text == "count" && in_.accept("*"))) return;
  if (call.name.text == "count" && in_.at(". *", 1)) {
    // The rows of one pattern variable: each has a time.
    const Span start = in_.here();
    const Node variable = node(Expr::Kind::Column, start);
    variable->name = in_.name("a pattern variable");
    in_.expect(". *");
    const Node time = node(Expr::Kind::Member, start, {variable});
    time->name = {"event_time", false, time->span};
    return call.args.push_back(time);
  }
  call.distinct = in_.accept("DISTINCT");
  do {
    const bool named = in_.at_any({"=>", ":="}, 1) || (in_.at("=", 1) && takes_options(call.name.text));
    if (named)
      call.named_args.push_back(named_argument(call.named_args));
    else if (call.named_args.empty())
      call.args.push_back(expression());
    else
      in_.fail_expecting("name => value", "plain arguments come before named ones");
  } while (in_.more_items());
  if (in_.at("ORDER")) ordered_aggregate(call);
  if (is_any(call.name.text, {"last", "last_value"}) && in_.accept("IGNORE NULLS")) call.name.text = "latest";
  in_.refuse("IGNORE NULLS", "latest(x) is the last value that was not NULL");
}

// Aggregates see rows in time order. first(x ORDER BY y) is arg_min(x, y).
void Grammar::ordered_aggregate(Expr& call) {
  const Span start = in_.here();
  const std::vector<OrderItem> order = order_by();
  const OrderItem& by = order.front();
  if (order.size() == 1 && is_any(call.name.text, {"first", "last"})) {
    call.name.text = (call.name.text == "first") != by.descending ? "arg_min" : "arg_max";
    return call.args.push_back(by.expr);
  }
  const bool by_time =
      by.expr->kind != Expr::Kind::Call && equals_ignoring_case(by.expr->name.text, "event_time");
  if (order.size() > 1 || !by_time || by.descending)
    in_.fail(in_.since(start), fmt::format("{}() takes its rows in event_time order only", call.name.text),
             "sort a list afterwards with list_sort()");
}

NamedArg Grammar::named_argument(std::span<const NamedArg> earlier) {
  Name name = in_.any_name("an option's name");
  if (!name.quoted) name.text = to_lower(name.text);
  if (std::ranges::any_of(earlier, [&](const NamedArg& other) { return other.name.text == name.text; }))
    in_.fail(name.span, fmt::format("'{}' is given twice", name.text));
  if (earlier.size() == kMaxOptions) in_.fail(name.span, fmt::format("more than {} options", kMaxOptions));
  if (!in_.accept("=>") && !in_.accept(":="))
    in_.fail_expecting("'=>'", fmt::format("write {} => ...", name.text));
  return {std::move(name), expression()};
}

}  // namespace weir::sql
