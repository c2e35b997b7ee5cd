#include "data/owned_value.h"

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
  switch (const auto type = in.fixed<Type>()) {
    case Type::Null: return in.fixed<bool>() ? Value::missing() : Value();
    case Type::Bool: return Value::boolean(in.fixed<bool>());
    case Type::Int: return Value::integer(in.fixed<std::int64_t>());
    case Type::Float: return Value::real(in.fixed<double>());
    case Type::Time: return Value::time(in.fixed<Timestamp>());
    case Type::Interval: {
      const auto micros = in.fixed<Micros>();
      return Value::interval(micros, in.fixed<std::int32_t>());
    }
    case Type::Text:
    case Type::Bytes:
    case Type::Json: return Value::pointing(type, in.text());
  }
  in.fail();
  return {};
}

}  // namespace weir
