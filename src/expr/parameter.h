#pragma once

#include <optional>

#include "data/convert.h"
#include "data/json.h"
#include "expr/function.h"

// The types that a scalar function's parameters may have, and how a Value becomes each. Besides these there
// are Value (anything but NULL), bool, std::int64_t, double and std::string_view (UTF-8 text).
namespace weir::expr {

struct Nullable : Value {};   // Anything: the function sees NULL too.
struct Number : Value {};     // An Int or a Float.
struct Duration : Value {};   // An Interval.
struct Document : Value {};   // Text is parsed as JSON.
struct List : Value {};       // A JSON array.
struct FixedText : Value {};  // Refused unless it is constant text.
struct Blob : std::string_view {};
struct Time {
  Timestamp micros = 0;
};
using Rest = std::span<const Value>;  // All further arguments, NULLs included.

// Each is false if the value, which is not NULL, cannot be used.
bool read_slowly(Value value, Arena& arena, std::int64_t& out);
bool read_slowly(Value value, Arena& arena, std::string_view& out);
bool read(Value value, Arena& arena, bool& out);
bool read(Value value, Arena& arena, Blob& out);
bool read(Value value, Arena& arena, Document& out);
bool read(Value value, Arena& arena, List& out);

inline bool read(Value value, Arena&, Value& out) {
  out = value;
  return true;
}
inline bool read(Value value, Arena&, Number& out) {
  out = {to_number(value)};
  return !out.is_null();
}
inline bool read(Value value, Arena&, double& out) {
  const Value number = to_number(value);
  out = number.as_number();
  return !number.is_null();
}
inline bool read(Value value, Arena& arena, std::int64_t& out) {
  out = value.as_int();
  return value.is(Type::Int) || read_slowly(value, arena, out);
}
inline bool read(Value value, Arena& arena, std::string_view& out) {
  out = value.as_text();
  return value.is(Type::Text) || read_slowly(value, arena, out);
}
inline bool read(Value value, Arena&, Time& out) {
  const Value time = value.is(Type::Time) ? value : to_time(value);
  out = {time.as_int()};
  return !time.is_null();
}
inline bool read(Value value, Arena&, Duration& out) {
  out = {to_interval(value)};
  return !out.is_null();
}

// The members of an array or object.
std::int64_t count_items(Value container);
inline bool sorts_before(Value a, Value b) { return order(a, b) < 0; }

// Nothing if it is outside 64 bits.
std::optional<std::int64_t> whole_to_integer(double whole);

}  // namespace weir::expr
