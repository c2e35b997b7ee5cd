#include <charconv>

#include "base/text.h"
#include "data/convert.h"
#include "sql/grammar.h"

namespace weir::sql {
namespace {

Value read_number(std::string digits, bool negative) {
  std::erase(digits, '_');
  const int base = digits.starts_with("0x") ? 16 : digits.starts_with("0b") ? 2 : 10;
  if (base != 10) digits.erase(0, 2);
  if (negative) digits.insert(0, "-");
  if (base == 10) return parse_number(digits);
  std::int64_t number = 0;
  const char* end = digits.data() + digits.size();
  const auto read = std::from_chars(digits.data(), end, number, base);
  return read.ec == std::errc{} && read.ptr == end ? Value::integer(number) : Value();
}

bool is_unit(std::string_view word) {
  return word.size() > 2 && !to_interval(Value::text(fmt::format("1 {}", word))).is_null();
}

// '1-6' YEAR TO MONTH, '2 03:04' DAY TO MINUTE, '03:04' HOUR TO MINUTE or '04:05' MINUTE TO SECOND.
std::string spell_out_fields(std::string text, std::string_view leading_unit) {
  const bool negative = text.starts_with('-');
  const std::string sign = negative ? "-" : "";
  if (negative) text.erase(0, 1);
  if (leading_unit == "minute") return sign + "0:" + text;
  const std::size_t split = text.find_first_of("- ");
  if (split == std::string::npos) return sign + text;
  std::string rest = text.substr(split + 1);
  if (rest.find(':') == std::string::npos) rest += leading_unit == "year" ? " months" : " hours";
  return fmt::format("{0}{1} {2} {0}{3}", sign, text.substr(0, split), leading_unit, rest);
}

}  // namespace

ExprPtr Grammar::number(Span start, bool negative) {
  const Value value = read_number(to_lower(in_.take()), negative);
  if (value.is_null()) in_.fail(in_.since(start), "this is not a number that fits in 64 bits");
  return literal(value, start);
}

ExprPtr Grammar::keyword_literal() {
  const Span start = in_.here();
  if (!in_.is(Token::Kind::Word)) return nullptr;
  if (in_.accept("NULL")) return literal({}, start);
  if (const bool truth = in_.accept("TRUE"); truth || in_.accept("FALSE"))
    return literal(Value::boolean(truth), start);
  if (in_.accept("CURRENT_TIMESTAMP ( )") || in_.accept("CURRENT_TIMESTAMP")) return call("now", start, {});
  if (in_.accept("CURRENT_DATE"))
    return call("cast", start, {call("now", start, {}), literal(Value::text("date"), start)});
  const bool before_text = in_.is(Token::Kind::Text, 1);
  if (in_.at("INTERVAL") && (before_text || in_.is(Token::Kind::Number, 1) || in_.at("(", 1)))
    return interval();
  if (!before_text) return nullptr;
  if (in_.at_any({"TIMESTAMP", "TIMESTAMPTZ", "DATETIME", "DATE"})) {
    in_.take();
    const std::string text = unquote(in_.take());
    const Value time = to_time(Value::text(text));
    if (time.is_null()) in_.fail(in_.since(start), "this is not a time", "write it as '2025-03-11 08:15:06'");
    return literal(time, start);
  }
  if (!in_.at_any({"TIME", "BLOB", "JSON", "X"})) return nullptr;
  const std::string type = to_lower(in_.take());
  const ExprPtr text = primary();
  return type == "x" ? call("unhex", start, {text})
                     : call("cast", start, {text, literal(Value::text(type), start)});
}

ExprPtr Grammar::interval() {
  const Span start = in_.here();
  in_.take();
  const ExprPtr amount = primary();
  const std::string unit = in_.is(Token::Kind::Word) && is_unit(in_.current()) ? to_lower(in_.take()) : "";
  const bool quoted = amount->literal.get().is(Type::Text);
  if (unit.empty() && !quoted) in_.fail_expecting("a unit such as SECOND, MINUTE, HOUR or DAY");
  if (amount->kind != Expr::Kind::Literal)
    return call("*", start, {amount, literal(to_interval(Value::text("1 " + unit)), start)});

  std::string text;
  append_text(text, amount->literal.get());
  if (!unit.empty() && in_.accept("TO")) {
    in_.name("a unit");
    text = spell_out_fields(text, unit);
  } else {
    text += " " + (unit.empty() && !parse_number(text).is_null() ? "seconds" : unit);
  }
  const Value interval = to_interval(Value::text(text));
  if (interval.is_null())
    in_.fail(in_.since(start), "this is not a duration", "write INTERVAL '10' SECOND, or '10s'");
  return literal(interval, start);
}

}  // namespace weir::sql
