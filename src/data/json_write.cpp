#include <fmt/compile.h>

#include <algorithm>
#include <charconv>

#include "data/encoding.h"
#include "data/json.h"
#include "data/time_text.h"

namespace weir {
namespace {

constexpr Micros kNominalMonth = 30 * kDay;

char* put(char* at, std::string_view text) { return at + text.copy(at, text.size()); }

char* put_escape(char* at, char c) {
  switch (c) {
    case '"': return put(at, "\\\"");
    case '\\': return put(at, "\\\\");
    case '\n': return put(at, "\\n");
    case '\r': return put(at, "\\r");
    case '\t': return put(at, "\\t");
    default: return fmt::format_to(at, FMT_COMPILE("\\u{:04x}"), static_cast<int>(c));
  }
}

char* put_string_body(char* at, std::string_view text) {
  for (const char c : text) {
    if (static_cast<unsigned char>(c) >= 0x20 && c != '"' && c != '\\') {
      *at++ = c;
    } else {
      at = put_escape(at, c);
    }
  }
  return at;
}

char* put_integer(char* at, std::int64_t value) { return std::to_chars(at, at + 20, value).ptr; }

// Most readings have few decimals, and finding so is far quicker than the general search. Null for the
// others.
char* put_short_decimal(char* at, double value) {
  const double size = std::abs(value);
  if (size >= 1e9) return nullptr;
  const auto thousandths = static_cast<std::int64_t>(std::rint(size * 1000));
  if (static_cast<double>(thousandths) / 1000 != size) return nullptr;
  if (std::signbit(value)) *at++ = '-';
  at = put_integer(at, thousandths / 1000);
  const auto fraction = static_cast<int>(thousandths % 1000);
  at[0] = '.';
  at[1] = static_cast<char>('0' + fraction / 100);
  at[2] = static_cast<char>('0' + fraction / 10 % 10);
  at[3] = static_cast<char>('0' + fraction % 10);
  return at + 2 + static_cast<int>(fraction % 100 != 0) + static_cast<int>(fraction % 10 != 0);
}

char* put_float(char* at, double value) {
  if (char* end = put_short_decimal(at, value)) return end;
  char* end = fmt::format_to(at, FMT_COMPILE("{}"), value);
  return std::abs(value) < 1e16 && std::trunc(value) == value ? put(end, ".0") : end;
}

char* put_seconds(char* at, Value interval) {
  const std::int64_t of_months = interval.months() * (kNominalMonth / kSecond);
  if (interval.as_int() % kSecond == 0) return put_integer(at, of_months + interval.as_int() / kSecond);
  return put_float(at, static_cast<double>(of_months) + static_cast<double>(interval.as_int()) / kSecond);
}

char* put_base64(char* at, std::string_view bytes) {
  std::string text;
  append_base64(text, bytes);
  return put(at, text);
}

}  // namespace

char* put_json(char* at, Value value) {
  switch (value.type()) {
    case Type::Null: return put(at, "null");
    case Type::Bool: return put(at, value.as_bool() ? "true" : "false");
    case Type::Int: return put_integer(at, value.as_int());
    case Type::Float: return put_float(at, value.as_float());
    case Type::Interval: return put_seconds(at, value);
    case Type::Json: return put(at, value.as_text());
    case Type::Text: return put(put_string_body(put(at, "\""), value.as_text()), "\"");
    case Type::Time: return put(put_time(put(at, "\""), value.as_int()), "\"");
    case Type::Bytes: return put(put_base64(put(at, "\""), value.as_text()), "\"");
  }
  return at;
}

void append_json(std::string& out, Value value) {
  if (value.is(Type::Json)) return void(out += value.as_text());
  if (value.is(Type::Text)) return append_json_string(out, value.as_text());
  const std::size_t size = out.size();
  out.resize(size + most_json_bytes(value));
  out.resize(put_json(out.data() + size, value) - out.data());
}

void append_json_string(std::string& out, std::string_view text) {
  constexpr std::size_t kPiece = 64;
  char escaped[kPiece * 6];
  out += '"';
  for (std::size_t i = 0; i < text.size(); i += kPiece) {
    out.append(escaped, put_string_body(escaped, text.substr(i, kPiece)) - escaped);
  }
  out += '"';
}

void append_json_object(std::string& out, std::span<const JsonMember> members) {
  out += '{';
  for (const JsonMember& member : members) {
    if (&member != members.data()) out += ',';
    append_json_string(out, member.name);
    append_json(out += ':', member.value);
  }
  out += '}';
}

void append_float(std::string& out, double value) { append_json(out, Value::real(value)); }
void append_integer(std::string& out, std::int64_t value) { append_json(out, Value::integer(value)); }

}  // namespace weir
