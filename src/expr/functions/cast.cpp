#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "data/json_cursor.h"
#include "expr/json_builder.h"
#include "expr/scalar.h"

namespace weir::expr {
namespace {

struct Target;
// Gives NULL if it cannot.
using Converter = Value (*)(Value, const Target&, Arena&);

struct Target {
  static Result<Target> compile(std::string_view name, const Expr&);

  Converter convert = nullptr;
  std::int64_t least = INT64_MIN, most = INT64_MAX;
  int digits = 18, decimals = 3;
  bool list = false;
};

// '0x1F' and '0b101'.
Value read_prefixed_integer(std::string_view text) {
  const int base = text.starts_with("0x") || text.starts_with("0X") ? 16 : text.starts_with("0b") ? 2 : 0;
  if (base == 0 || text.substr(2).starts_with('-')) return {};
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin() + 2, text.end(), number, base);
  return error == std::errc{} && end == text.end() ? Value::integer(number) : Value();
}

Value cast_to_integer(Value value, const Target& target, Arena&) {
  const bool text = value.is(Type::Text);
  Value number = to_number(value);
  if (number.is_null() && text) number = read_prefixed_integer(trim(value.as_text()));
  if (number.is(Type::Float)) {
    // DuckDB rounds a double's half to even, but that of text away from zero.
    const auto whole =
        whole_to_integer(text ? std::round(number.as_float()) : std::nearbyint(number.as_float()));
    number = whole ? Value::integer(*whole) : Value();
  }
  return number.as_int() >= target.least && number.as_int() <= target.most ? number : Value();
}

Value cast_to_double(Value value, const Target&, Arena&) {
  const Value number = to_number(value);
  return number.is_null() ? number : Value::real(number.as_number());
}

Value cast_to_decimal(Value value, const Target& target, Arena&) {
  const Value number = to_number(value);
  if (number.is_null()) return {};
  const double unit = std::pow(10, target.decimals), units = std::round(number.as_number() * unit);
  return std::abs(units) < std::pow(10, target.digits) ? Value::real(units / unit) : Value();
}

Value cast_to_boolean(Value value, const Target&, Arena&) {
  const std::optional<bool> truth = to_bool(value);
  return truth ? Value::boolean(*truth) : Value();
}

Value cast_to_text(Value value, const Target&, Arena& arena) { return Value::text(to_text(value, arena)); }

// In text, \xAB is one byte.
Value cast_to_bytes(Value value, const Target&, Arena& arena) {
  if (value.is(Type::Bytes)) return value;
  const std::string_view text = to_text(value, arena);
  char* bytes = arena.allocate<char>(text.size());
  std::size_t size = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (text.substr(i).starts_with("\\x")) {
      if (i + 4 > text.size() ||
          std::from_chars(&text[i + 2], &text[i + 2] + 2, byte, 16).ptr != &text[i + 2] + 2)
        return {};
      i += 3;
    }
    bytes[size++] = static_cast<char>(byte);
  }
  return Value::bytes({bytes, size});
}

Value cast_to_timestamp(Value value, const Target&, Arena&) { return to_time(value); }

Value cast_to_date(Value value, const Target&, Arena&) {
  const Value time = to_time(value);
  return time.is_null() ? time : Value::time(floor_div(time.as_int(), kDay) * kDay);
}

Value cast_to_interval(Value value, const Target&, Arena&) { return to_interval(value); }

// A time of day is the interval since midnight.
Value cast_to_time_of_day(Value value, const Target&, Arena&) {
  if (const Value interval = to_interval(value); !interval.is_null()) return interval;
  const Value time = to_time(value);
  return time.is_null() ? time : Value::interval(time.as_int() - floor_div(time.as_int(), kDay) * kDay);
}

Value cast_to_json(Value value, const Target&, Arena& arena) {
  Document document;
  return read(value, arena, document) ? Value(document) : Value();
}

template <typename Integer>
constexpr Target kInteger{cast_to_integer, std::numeric_limits<Integer>::min(),
                          std::numeric_limits<Integer>::max()};

constexpr std::pair<std::string_view, Target> kTargets[] = {{"integer", kInteger<std::int32_t>},
                                                            {"int", kInteger<std::int32_t>},
                                                            {"int4", kInteger<std::int32_t>},
                                                            {"int32", kInteger<std::int32_t>},
                                                            {"bigint", kInteger<std::int64_t>},
                                                            {"int8", kInteger<std::int64_t>},
                                                            {"int64", kInteger<std::int64_t>},
                                                            {"long", kInteger<std::int64_t>},
                                                            {"hugeint", kInteger<std::int64_t>},
                                                            {"smallint", kInteger<std::int16_t>},
                                                            {"int2", kInteger<std::int16_t>},
                                                            {"int16", kInteger<std::int16_t>},
                                                            {"tinyint", kInteger<std::int8_t>},
                                                            {"utinyint", kInteger<std::uint8_t>},
                                                            {"usmallint", kInteger<std::uint16_t>},
                                                            {"uinteger", kInteger<std::uint32_t>},
                                                            {"ubigint", {cast_to_integer, 0}},
                                                            {"double", {cast_to_double}},
                                                            {"float", {cast_to_double}},
                                                            {"real", {cast_to_double}},
                                                            {"float4", {cast_to_double}},
                                                            {"float8", {cast_to_double}},
                                                            {"decimal", {cast_to_decimal}},
                                                            {"numeric", {cast_to_decimal}},
                                                            {"boolean", {cast_to_boolean}},
                                                            {"bool", {cast_to_boolean}},
                                                            {"varchar", {cast_to_text}},
                                                            {"text", {cast_to_text}},
                                                            {"string", {cast_to_text}},
                                                            {"char", {cast_to_text}},
                                                            {"blob", {cast_to_bytes}},
                                                            {"bytea", {cast_to_bytes}},
                                                            {"varbinary", {cast_to_bytes}},
                                                            {"timestamp", {cast_to_timestamp}},
                                                            {"timestamptz", {cast_to_timestamp}},
                                                            {"datetime", {cast_to_timestamp}},
                                                            {"date", {cast_to_date}},
                                                            {"time", {cast_to_time_of_day}},
                                                            {"interval", {cast_to_interval}},
                                                            {"json", {cast_to_json}}};

Result<Target> Target::compile(std::string_view name, const Expr&) {
  const std::string_view base = name.substr(0, name.find_first_of("(["));
  const auto* found = std::ranges::find(kTargets, base, &std::pair<std::string_view, Target>::first);
  if (found == std::end(kTargets)) {
    std::vector<std::string> known;
    for (const auto& [spelling, target] : kTargets) known.emplace_back(spelling);
    return fail_at({}, fmt::format("there is no type named '{}'", base), suggest(base, known));
  }
  Target target = found->second;
  if (name.ends_with("[][]")) return fail("cast nested lists to JSON");
  target.list = name.ends_with("[]");
  if (target.convert == cast_to_decimal && name.substr(base.size()).starts_with('(')) {
    target.decimals = 0;
    const char* end = std::from_chars(name.begin() + base.size() + 1, name.end(), target.digits).ptr;
    if (*end == ',') std::from_chars(end + 1, name.end(), target.decimals);
    if (target.digits > 38 || target.decimals > target.digits)
      return fail("a DECIMAL has at most 38 digits, decimals included");
  }
  return target;
}

template <bool kCounts>
Value cast(Evaluation& evaluation, Value value, const Target& target) {
  const auto failed = [&] { return kCounts ? evaluation.unusable() : Value(); };
  const auto convert = [&](Value each) {
    if (each.is_null()) return each;
    const Value converted = target.convert(each, target, evaluation.arena());
    if (converted.is(Type::Text) && each.is(Type::Bytes) && !evaluation.fits(converted.as_text().size()))
      return failed();
    return converted.is_null() ? failed() : converted;
  };
  if (!target.list) return convert(value);
  List list;
  if (!read(value, evaluation.arena(), list)) return failed();
  JsonBuilder out = JsonBuilder::array(evaluation);
  for (JsonCursor item(list.as_text()); item.next();) out.add(convert(item.value(evaluation.arena())));
  return out.finish();
}

std::string_view type_name(Nullable value) {
  constexpr std::string_view kNames[] = {"NULL",     "BOOLEAN", "BIGINT", "DOUBLE", "TIMESTAMP",
                                         "INTERVAL", "VARCHAR", "BLOB",   "JSON"};
  return kNames[static_cast<std::size_t>(value.type())];
}

}  // namespace

void add_casts(Library& library) {
  library.add<cast<true>>("cast");
  library.add<cast<false>>("try_cast");
  library.add<type_name>("typeof");
}

}  // namespace weir::expr
