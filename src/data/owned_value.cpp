#include "data/owned_value.h"

#include <algorithm>

#include "base/stored_ranges.h"
#include "data/encoding.h"
#include "data/json_check.h"

namespace weir {

Value OwnedValue::duplicate(Value value) {
  const std::string_view text = value.as_text();
  char* copy = new char[text.size()];
  text.copy(copy, text.size());
  return Value::pointing(value.type(), {copy, text.size()});
}

void write_value(ByteWriter& out, Value value) {
  out.fixed(value.type());
  if (value.points()) return out.text(value.as_text());
  if (value.is_null() || value.is(Type::Bool)) return out.fixed(value.as_bool());
  out.fixed(value.as_int());
  if (value.is(Type::Interval)) out.fixed(value.months());
}

Value read_value(ByteReader& in) {
  switch (in.fixed<Type>()) {
    case Type::Null: return in.fixed<bool>() ? Value::missing() : Value();
    case Type::Bool: return Value::boolean(in.fixed<bool>());
    case Type::Int: return Value::integer(in.fixed<std::int64_t>());
    case Type::Float: return Value::real(in.fixed<double>());
    case Type::Time: return Value::time(read_moment(in));
    case Type::Interval: {
      const Micros micros = read_moment(in);
      const auto months = in.fixed<std::int32_t>();
      if (std::abs(std::int64_t{months}) > kMaxDuration / (30 * kDay)) break;
      return Value::interval(micros, months);
    }
    case Type::Text: {
      // Most are short keys in ASCII, for which the general check costs more than all the rest.
      const std::string_view text = in.text();
      const bool plain =
          text.size() <= 32 && std::ranges::all_of(text, [](char c) { return (c & 0x80) == 0; });
      return plain ? Value::text(text) : text_or_bytes(text);
    }
    case Type::Bytes: return Value::bytes(in.text());
    case Type::Json:
      if (const std::string_view text = in.text(); is_json_value(text)) return Value::json(text);
  }
  in.fail();
  return {};
}

}  // namespace weir
