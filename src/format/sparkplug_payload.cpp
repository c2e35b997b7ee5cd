#include "format/sparkplug_payload.h"

#include <algorithm>
#include <charconv>
#include <protozero/pbf_reader.hpp>

#include "data/encoding.h"
#include "data/json.h"

namespace weir::format::sparkplug {
namespace {

using protozero::pbf_reader;
using protozero::tag_and_type;
using Kind = Wire::Kind;

constexpr auto kVarint = protozero::pbf_wire_type::varint;
constexpr auto kDelimited = protozero::pbf_wire_type::length_delimited;
constexpr int kMaxTemplateDepth = 16;
// A data set's JSON repeats its column names in every row, so it can be far larger than its message.
constexpr std::size_t kMaxValueBytes = std::size_t{16} << 20;

enum Datatype : std::uint32_t {
  kInt8 = 1,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat,
  kDouble,
  kBoolean,
  kString,
  kDateTime,
  kInt8Array = 22,
  kBooleanArray = 32,
  kStringArray,
  kDateTimeArray
};

constexpr std::string_view kDatatypeNames[] = {"",
                                               "Int8",
                                               "Int16",
                                               "Int32",
                                               "Int64",
                                               "UInt8",
                                               "UInt16",
                                               "UInt32",
                                               "UInt64",
                                               "Float",
                                               "Double",
                                               "Boolean",
                                               "String",
                                               "DateTime",
                                               "Text",
                                               "UUID",
                                               "DataSet",
                                               "Bytes",
                                               "File",
                                               "Template",
                                               "PropertySet",
                                               "PropertySetList",
                                               "Int8Array",
                                               "Int16Array",
                                               "Int32Array",
                                               "Int64Array",
                                               "UInt8Array",
                                               "UInt16Array",
                                               "UInt32Array",
                                               "UInt64Array",
                                               "FloatArray",
                                               "DoubleArray",
                                               "BooleanArray",
                                               "StringArray",
                                               "DateTimeArray"};

// Thrown, as protozero throws, and caught before it leaves this file.
struct Malformed : protozero::exception {
  explicit Malformed(const char* reason) : reason(reason) {}
  const char* reason;
};

template <typename Read>
auto guarded(Read read) -> Result<decltype(read())> {
  try {
    return read();
  } catch (const Malformed& malformed) {
    return fail("not Sparkplug B: {}", malformed.reason);
  } catch (const protozero::exception&) {
    return fail("not Sparkplug B: the Protocol Buffers encoding is broken or cut short");
  }
}

pbf_reader reader_of(std::string_view bytes) { return {bytes.data(), bytes.size()}; }

std::string_view get_bytes(pbf_reader& in) {
  const protozero::data_view view = in.get_view();
  return {view.data(), view.size()};
}

std::string_view get_name(pbf_reader& in) {
  const std::string_view name = get_bytes(in);
  if (!is_utf8(name)) throw Malformed("a name is not UTF-8");
  return name;
}

// Takes the current field if it is one of the values whose numbers start at `first`, and else skips it.
void get_wire(pbf_reader& in, std::uint32_t first, Kind last, Wire& out) {
  using protozero::pbf_wire_type;
  if (in.tag() < first || in.tag() - first > static_cast<std::uint32_t>(last)) return in.skip();
  const auto kind = static_cast<Kind>(in.tag() - first);
  pbf_wire_type expected = kind >= Kind::String ? kDelimited : kVarint;
  if (kind == Kind::Float) expected = pbf_wire_type::fixed32;
  if (kind == Kind::Double) expected = pbf_wire_type::fixed64;
  if (in.wire_type() != expected) throw Malformed("a value has the wrong wire type");
  out.kind = kind;
  switch (expected) {
    case pbf_wire_type::fixed32: out.bits = in.get_fixed32(); break;
    case pbf_wire_type::fixed64: out.bits = in.get_fixed64(); break;
    case kVarint: out.bits = in.get_uint64(); break;
    default: out.bytes = get_bytes(in);
  }
}

Metric parse_metric(pbf_reader in) {
  Metric metric;
  bool is_null = false;
  while (in.next()) {
    switch (in.tag_and_type()) {
      case tag_and_type(1, kDelimited): metric.name = get_name(in); break;
      case tag_and_type(2, kVarint): metric.alias = in.get_uint64(); break;
      case tag_and_type(3, kVarint): metric.timestamp_ms = in.get_uint64(); break;
      case tag_and_type(4, kVarint): metric.datatype = in.get_uint32(); break;
      case tag_and_type(5, kVarint): metric.is_historical = in.get_uint64() != 0; break;
      case tag_and_type(7, kVarint): is_null = in.get_uint64() != 0; break;
      default: get_wire(in, 10, Kind::Template, metric.value);
    }
  }
  if (is_null) metric.value = {};
  return metric;
}

// By way of its shortest decimal, so that 21.3 does not become 21.299999237060547.
Value widen(float narrow) {
  char digits[32];
  double wide = narrow;
  std::from_chars(digits, std::to_chars(digits, std::end(digits), narrow).ptr, wide);
  return Value::real(wide);
}

// Signed numbers travel as unsigned ones, some extended to 32 or 64 bits and some not.
Value integer_value(std::uint64_t bits, std::uint32_t datatype) {
  switch (datatype) {
    case kInt8: return Value::integer(static_cast<std::int8_t>(bits));
    case kInt16: return Value::integer(static_cast<std::int16_t>(bits));
    case kInt32: return Value::integer(static_cast<std::int32_t>(bits));
    case kInt64: return Value::integer(static_cast<std::int64_t>(bits));
    case kUInt8: return Value::integer(static_cast<std::uint8_t>(bits));
    case kUInt16: return Value::integer(static_cast<std::uint16_t>(bits));
    case kUInt32: return Value::integer(static_cast<std::uint32_t>(bits));
    case kDateTime: return time_of_milliseconds(bits);
    default: return unsigned_number(bits);
  }
}

Value scalar_value(const Wire& wire, std::uint32_t datatype) {
  switch (wire.kind) {
    case Kind::Int:
    case Kind::Long: return integer_value(wire.bits, datatype);
    case Kind::Float: return widen(std::bit_cast<float>(static_cast<std::uint32_t>(wire.bits)));
    case Kind::Double: return Value::real(std::bit_cast<double>(wire.bits));
    case Kind::Boolean: return Value::boolean(wire.bits != 0);
    case Kind::String: return text_or_bytes(wire.bytes);
    case Kind::Bytes: return Value::bytes(wire.bytes);
    default: return {};
  }
}

bool is_compound(const Wire& wire, std::uint32_t datatype) {
  return wire.kind == Kind::DataSet || wire.kind == Kind::Template ||
         (wire.kind == Kind::Bytes && datatype >= kInt8Array && datatype <= kDateTimeArray);
}

// Writes compound values as JSON.
class CompoundWriter {
 public:
  std::string text;

  void write(const Wire& wire, std::uint32_t datatype, int depth) {
    if (!is_compound(wire, datatype)) return append_json(text, scalar_value(wire, datatype));
    if (depth > kMaxTemplateDepth) throw Malformed("templates are nested more than 16 deep");
    text += wire.kind == Kind::Template ? '{' : '[';
    if (wire.kind == Kind::Template) {
      write_template(reader_of(wire.bytes), depth);
    } else if (wire.kind == Kind::DataSet) {
      write_data_set(wire.bytes);
    } else {
      write_array(wire.bytes, datatype - kInt8Array + kInt8);
    }
    text += wire.kind == Kind::Template ? '}' : ']';
  }

 private:
  void start_element() {
    if (text.size() > kMaxValueBytes) throw Malformed("a value is larger than 16 MiB as JSON");
    if (text.back() != '[' && text.back() != '{') text += ',';
  }
  void start_member(std::string_view name) {
    start_element();
    append_json_string(text, name);
    text += ':';
  }
  void write_element(Value value) {
    start_element();
    append_json(text, value);
  }

  void write_template(pbf_reader in, int depth) {
    while (in.next(2, kDelimited)) {
      const Metric member = parse_metric(in.get_message());
      start_member(member.name);
      write(member.value, member.datatype, depth + 1);
    }
  }

  void write_data_set(std::string_view bytes) {
    std::vector<std::string_view> names;
    std::vector<std::uint32_t> types;
    for (pbf_reader in = reader_of(bytes); in.next();) {
      switch (in.tag_and_type()) {
        case tag_and_type(2, kDelimited): names.push_back(get_name(in)); break;
        case tag_and_type(3, kVarint): types.push_back(in.get_uint32()); break;
        case tag_and_type(3, kDelimited):
          for (const std::uint32_t type : in.get_packed_uint32()) types.push_back(type);
          break;
        default: in.skip();
      }
    }
    types.resize(names.size());
    for (pbf_reader in = reader_of(bytes); in.next(4, kDelimited);) {
      start_element();
      text += '{';
      pbf_reader row = in.get_message();
      for (std::size_t i = 0; i < names.size() && row.next(1, kDelimited); ++i) {
        Wire cell;
        for (pbf_reader element = row.get_message(); element.next();)
          get_wire(element, 1, Kind::String, cell);
        start_member(names[i]);
        append_json(text, scalar_value(cell, types[i]));
      }
      text += '}';
    }
  }

  void write_array(std::string_view bytes, std::uint32_t datatype) {
    if (datatype == kBoolean) return write_booleans(bytes);
    while (!bytes.empty()) {
      if (datatype == kString) {
        const std::string_view element = bytes.substr(0, bytes.find('\0'));
        write_element(text_or_bytes(element));
        bytes.remove_prefix(std::min(element.size() + 1, bytes.size()));
      } else {
        const Kind kind = datatype == kFloat ? Kind::Float : datatype == kDouble ? Kind::Double : Kind::Long;
        const std::size_t size = datatype <= kUInt64  ? 1U << (datatype - kInt8) % 4
                                 : datatype == kFloat ? 4
                                                      : 8;
        write_element(scalar_value({kind, take_little_endian(bytes, size)}, datatype));
      }
    }
  }

  // A count, then bits from the most significant of each byte.
  void write_booleans(std::string_view bytes) {
    const std::uint64_t count = take_little_endian(bytes, 4);
    if (count > bytes.size() * 8) throw Malformed("an array is cut short");
    for (std::size_t i = 0; i < count; ++i)
      write_element(Value::boolean((bytes[i / 8] & (0x80 >> i % 8)) != 0));
  }

  static std::uint64_t take_little_endian(std::string_view& bytes, std::size_t size) {
    if (bytes.size() < size) throw Malformed("an array is cut short");
    std::uint64_t bits = 0;
    std::memcpy(&bits, bytes.data(), size);
    bytes.remove_prefix(size);
    return bits;
  }
};

}  // namespace

Result<void> parse_message(std::string_view payload, Message& out) {
  out.timestamp_ms = out.sequence = std::nullopt;
  out.metrics.clear();
  WEIR_TRY(guarded([&] {
    for (pbf_reader in = reader_of(payload); in.next();) {
      switch (in.tag_and_type()) {
        case tag_and_type(1, kVarint): out.timestamp_ms = in.get_uint64(); break;
        case tag_and_type(2, kDelimited): out.metrics.push_back(parse_metric(in.get_message())); break;
        case tag_and_type(3, kVarint): out.sequence = in.get_uint64(); break;
        default: in.skip();
      }
    }
    return true;
  }));
  return {};
}

Result<Value> read_value(const Wire& wire, std::uint32_t datatype, Arena& arena) {
  if (!is_compound(wire, datatype)) return scalar_value(wire, datatype);
  return guarded([&] {
    CompoundWriter writer;
    writer.write(wire, datatype, 1);
    return Value::json(arena.copy(writer.text));
  });
}

Value datatype_name(std::uint32_t datatype) {
  return datatype > 0 && datatype < std::size(kDatatypeNames) ? Value::text(kDatatypeNames[datatype])
                                                              : Value();
}

Value time_of_milliseconds(std::uint64_t milliseconds) {
  constexpr std::uint64_t kYear10000 = 253'402'300'800'000;
  return milliseconds < kYear10000 ? Value::time(static_cast<Timestamp>(milliseconds) * kMillisecond)
                                   : Value();
}

Value unsigned_number(std::uint64_t number) {
  return number <= INT64_MAX ? Value::integer(static_cast<std::int64_t>(number))
                             : Value::real(static_cast<double>(number));
}

}  // namespace weir::format::sparkplug
