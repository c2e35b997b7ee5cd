#include "data/convert.h"

#include <fmt/core.h>

#include <charconv>

#include "base/text.h"
#include "data/interval_text.h"
#include "data/json.h"
#include "data/time_text.h"

namespace weir {
namespace {

template <typename T>
int sign_of_difference(T a, T b) {
  return (a > b) - (a < b);
}

// Exact, although a double cannot hold every integer.
int compare_int_with_float(std::int64_t a, double b) {
  if (b >= 0x1p63) return -1;
  const auto rounded = static_cast<double>(a);
  if (rounded != b) return sign_of_difference(rounded, b);
  return sign_of_difference(a, static_cast<std::int64_t>(b));
}

int compare_numbers(Value a, Value b) {
  if (a.is(Type::Int)) {
    return b.is(Type::Int) ? sign_of_difference(a.as_int(), b.as_int())
                           : compare_int_with_float(a.as_int(), b.as_float());
  }
  return b.is(Type::Int) ? -compare_int_with_float(b.as_int(), a.as_float())
                         : sign_of_difference(a.as_float(), b.as_float());
}

// For two values of one kind.
int compare_alike(Value a, Value b) {
  if (a.is_number()) return compare_numbers(a, b);
  if (a.points()) return sign_of_difference(a.as_text().compare(b.as_text()), 0);
  if (a.is(Type::Interval)) return sign_of_difference(nominal_length(a), nominal_length(b));
  return sign_of_difference(a.as_int(), b.as_int());
}

int kind_rank(Value value) {
  if (value.is_null()) return static_cast<int>(Type::Json) + 1;
  return static_cast<int>(value.is(Type::Float) ? Type::Int : value.type());
}

void append_escaped_bytes(std::string& out, std::string_view bytes) {
  for (const char c : bytes) {
    const bool plain = c >= ' ' && c <= '~' && c != '\\' && c != '\'' && c != '"';
    if (plain)
      out += c;
    else
      out += fmt::format("\\x{:02X}", static_cast<unsigned char>(c));
  }
}

}  // namespace

Value parse_number(std::string_view text) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  if (text.empty() || text.front() > '9') return {};
  if (text.front() <= ' ' || text.back() <= ' ') text = trim(text);
  if (text.size() > 1 && text[0] == '+' && (is_digit(text[1]) || text[1] == '.')) text.remove_prefix(1);
  std::int64_t whole = 0;
  const auto as_int = std::from_chars(text.begin(), text.end(), whole);
  if (as_int.ec == std::errc{} && as_int.ptr == text.end()) return Value::integer(whole);
  double real = 0;
  const auto as_float = std::from_chars(text.begin(), text.end(), real);
  return as_float.ec == std::errc{} && as_float.ptr == text.end() ? Value::real(real) : Value();
}

Value coerce_to_number(Value value) {
  if (value.is_number()) return value;
  if (value.is(Type::Bool)) return Value::integer(value.as_int());
  return value.is(Type::Text) ? parse_number(value.as_text()) : Value();
}

std::optional<bool> to_bool(Value value) {
  if (value.is(Type::Bool)) return value.as_bool();
  if (value.is(Type::Text)) {
    const std::string_view text = trim(value.as_text());
    for (const std::string_view word : {"true", "t", "yes", "y", "on"})
      if (equals_ignoring_case(text, word)) return true;
    for (const std::string_view word : {"false", "f", "no", "n", "off"})
      if (equals_ignoring_case(text, word)) return false;
  }
  const Value number = to_number(value);
  return number.is_null() ? std::nullopt : std::optional(number.as_number() != 0);
}

Value to_time(Value value) {
  if (value.is(Type::Time) || value.is_null()) return value;
  const std::optional<Timestamp> time = read_time(value);
  return time ? Value::time(*time) : Value();
}

Value to_interval(Value value) {
  if (value.is(Type::Interval)) return value;
  return value.is(Type::Text) ? parse_interval(value.as_text()) : Value();
}

void append_text(std::string& out, Value value) {
  switch (value.type()) {
    case Type::Null: break;
    case Type::Bool: out += value.as_bool() ? "true" : "false"; break;
    case Type::Int: append_integer(out, value.as_int()); break;
    case Type::Float: append_float(out, value.as_float()); break;
    case Type::Time: append_time(out, value.as_int()); break;
    case Type::Interval: append_interval(out, value); break;
    case Type::Bytes: append_escaped_bytes(out, value.as_text()); break;
    case Type::Text:
    case Type::Json: out += value.as_text(); break;
  }
}

std::string_view to_text(Value value, Arena& arena) {
  if (value.is(Type::Text) || value.is(Type::Json)) return value.as_text();
  thread_local std::string text;
  text.clear();
  append_text(text, value);
  return arena.copy(text);
}

Value read_like(Value value, Value other) {
  if (value.is(Type::Bool) && other.is_number()) return coerce_to_number(value);
  if (!value.is(Type::Text)) return value;
  if (other.is_number()) return parse_number(value.as_text());
  if (other.is(Type::Time)) return to_time(value);
  if (other.is(Type::Interval)) return to_interval(value);
  if (!other.is(Type::Bool)) return value;
  const std::optional<bool> truth = to_bool(value);
  return truth ? Value::boolean(*truth) : Value();
}

std::optional<int> compare(Value a, Value b) {
  if (a.is_number() && b.is_number()) return compare_numbers(a, b);
  if (a.type() != b.type()) {
    a = read_like(a, b);
    b = read_like(b, a);
  }
  if (a.is_null() || b.is_null()) return std::nullopt;
  if (kind_rank(a) != kind_rank(b) && !(a.points() && b.points())) return std::nullopt;
  return compare_alike(a, b);
}

int order(Value a, Value b) {
  if (const int kinds = sign_of_difference(kind_rank(a), kind_rank(b)); kinds != 0) return kinds;
  return a.is_null() ? 0 : compare_alike(a, b);
}

}  // namespace weir
