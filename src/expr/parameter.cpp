#include "expr/parameter.h"

#include "data/encoding.h"
#include "data/json_cursor.h"

namespace weir::expr {

std::int64_t count_items(Value container) {
  std::int64_t count = 0;
  for (JsonCursor item(container.as_text()); item.next();) ++count;
  return count;
}

std::optional<std::int64_t> whole_to_integer(double whole) {
  if (!(whole >= -0x1p63 && whole < 0x1p63)) return std::nullopt;
  return static_cast<std::int64_t>(whole);
}

bool read_slowly(Value value, Arena&, std::int64_t& out) {
  const Value number = to_number(value);
  if (number.is_null()) return false;
  const auto whole =
      number.is(Type::Int) ? number.as_int() : whole_to_integer(std::nearbyint(number.as_float()));
  out = whole.value_or(0);
  return whole.has_value();
}

bool read_slowly(Value value, Arena& arena, std::string_view& out) {
  out = value.points() ? value.as_text() : to_text(value, arena);
  return !value.is(Type::Bytes) || is_utf8(out);
}

bool read(Value value, Arena&, bool& out) {
  const std::optional<bool> truth = to_bool(value);
  out = truth.value_or(false);
  return truth.has_value();
}

bool read(Value value, Arena& arena, Blob& out) {
  out = {value.points() ? value.as_text() : to_text(value, arena)};
  return true;
}

bool read(Value value, Arena& arena, Document& out) {
  const bool unparsed = value.is(Type::Text) || value.is(Type::Bytes);
  const std::optional<Value> document = unparsed ? parse_json(value.as_text(), arena) : value;
  out = {document.value_or(Value())};
  return document.has_value();
}

bool read(Value value, Arena& arena, List& out) {
  Document document;
  if (!read(value, arena, document)) return false;
  out = {Value(document)};
  return is_array(out);
}

}  // namespace weir::expr
