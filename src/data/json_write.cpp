#include <fmt/compile.h>

#include <algorithm>
#include <charconv>

#include "data/encoding.h"
#include "data/json.h"
#include "data/time_text.h"

namespace weir {
namespace {

constexpr Micros kNominalMonth = 30 * kDay;

void append_escape(std::string& out, char c) {
  switch (c) {
    case '"': out += "\\\""; break;
    case '\\': out += "\\\\"; break;
    case '\n': out += "\\n"; break;
    case '\r': out += "\\r"; break;
    case '\t': out += "\\t"; break;
    default: out += fmt::format("\\u{:04x}", static_cast<int>(c));
  }
}

void append_seconds(std::string& out, Value interval) {
  const std::int64_t of_months = interval.months() * (kNominalMonth / kSecond);
  if (interval.as_int() % kSecond == 0) return append_integer(out, of_months + interval.as_int() / kSecond);
  append_float(out, static_cast<double>(of_months) + static_cast<double>(interval.as_int()) / kSecond);
}

}  // namespace

void append_integer(std::string& out, std::int64_t value) {
  char digits[24];
  out.append(digits, std::to_chars(std::begin(digits), std::end(digits), value).ptr - digits);
}

void append_float(std::string& out, double value) {
  char digits[32];
  char* end = fmt::format_to(digits, FMT_COMPILE("{}"), value);
  if (std::none_of(digits, end, [](char c) { return c == '.' || c == 'e'; })) end = std::copy_n(".0", 2, end);
  out.append(digits, end - digits);
}

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  std::size_t plain = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (static_cast<unsigned char>(c) >= 0x20 && c != '"' && c != '\\') continue;
    out.append(text.data() + plain, i - plain);
    append_escape(out, c);
    plain = i + 1;
  }
  out.append(text.data() + plain, text.size() - plain);
  out += '"';
}

void append_json(std::string& out, Value value) {
  switch (value.type()) {
    case Type::Null: out += "null"; break;
    case Type::Bool: out += value.as_bool() ? "true" : "false"; break;
    case Type::Int: append_integer(out, value.as_int()); break;
    case Type::Float: append_float(out, value.as_float()); break;
    case Type::Interval: append_seconds(out, value); break;
    case Type::Text: append_json_string(out, value.as_text()); break;
    case Type::Json: out += value.as_text(); break;
    case Type::Time:
      out += '"';
      append_time(out, value.as_int());
      out += '"';
      break;
    case Type::Bytes:
      out += '"';
      append_base64(out, value.as_text());
      out += '"';
      break;
  }
}

}  // namespace weir
