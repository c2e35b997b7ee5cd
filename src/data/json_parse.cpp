// The one file that includes simdjson, which is slow to compile.
#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/check.h"
#include "base/text.h"
#include "data/encoding.h"
#include "data/json.h"
#include "data/json_check.h"
#include "data/json_cursor.h"

namespace weir {
namespace {

constexpr std::string_view kJsonSpace = " \t\r\n";
constexpr std::size_t kKeptParserBytes = std::size_t{1} << 20;

// The result lasts until the thread's next call.
simdjson::simdjson_result<simdjson::dom::element> parse(std::string_view text) {
  thread_local simdjson::dom::parser parser;
  if (parser.capacity() > kKeptParserBytes && text.size() <= kKeptParserBytes)
    parser = simdjson::dom::parser();
  if (parser.max_depth() != kMaxJsonDepth + 1) {
    WEIR_CHECK(parser.allocate(0, kMaxJsonDepth + 1) == simdjson::SUCCESS);
  }
  return parser.parse(text.data(), text.size());
}

std::string_view without_space(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kJsonSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kJsonSpace) - first + 1);
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// What to write for a bare word that simdjson refuses although its meaning is plain; else the word itself.
std::string respell_word(std::string_view word) {
  const std::string_view magnitude = word.substr(word.starts_with('-') ? 1 : 0);
  for (const std::string_view name : {"nan", "inf", "infinity"}) {
    if (equals_ignoring_case(magnitude, name)) return "null";
  }
  std::string spelt(word);
  if (magnitude.empty() || !is_digit(magnitude[0])) return spelt;
  if (magnitude.size() > 1 && magnitude[0] == '0' && magnitude[1] != '.') return spelt;
  char* stop = nullptr;
  if (std::isinf(std::strtod(spelt.c_str(), &stop)) && *stop == '\0') return "null";
  std::int64_t integer = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), integer);
  return end == word.end() && error == std::errc::result_out_of_range ? spelt + ".0" : spelt;
}

std::string respell_numbers(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    std::size_t length = std::min(text.find_first_of("\"{}[],: \t\r\n"), text.size());
    if (length > 0) {
      out += respell_word(text.substr(0, length));
    } else {
      length = text[0] == '"' ? skip_json_string(text.begin(), text.end()) - text.begin() : 1;
      out += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return out;
}

Value on_one_line(std::string_view text, Arena& arena) {
  if (text.find('\n') == std::string_view::npos && text.find('\r') == std::string_view::npos) {
    return Value::json(text);
  }
  char* minified = arena.allocate<char>(text.size() + simdjson::SIMDJSON_PADDING);
  std::size_t size = 0;
  WEIR_CHECK(simdjson::minify(text.data(), text.size(), minified, size) == simdjson::SUCCESS);
  return Value::json({minified, size});
}

std::optional<Value> parse_strictly(std::string_view text, Arena& arena) {
  simdjson::dom::element root;
  if (parse(text).get(root) != simdjson::SUCCESS) return std::nullopt;
  if (root.is_object() || root.is_array()) return on_one_line(text, arena);
  if (root.is_string()) return Value::text(arena.copy(root.get_string().value_unsafe()));
  // simdjson takes a NUL byte for the end of a lone number or word.
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  return json_token_value(text, arena);
}

}  // namespace

bool is_utf8(std::string_view bytes) { return bytes.empty() || simdjson::validate_utf8(bytes); }

std::optional<Value> parse_json(std::string_view text, Arena& arena) {
  text = without_space(text);
  if (text.empty()) return std::nullopt;
  if (const std::optional<Value> value = parse_strictly(text, arena)) return value;
  if (text[0] != '{' && text[0] != '[' && !is_digit(text.back())) return std::nullopt;
  const std::string respelt = respell_numbers(text);
  return respelt == text ? std::nullopt : parse_strictly(arena.copy(respelt), arena);
}

bool is_json_value(std::string_view text) {
  if ((!text.starts_with('[') && !text.starts_with('{')) || (!text.ends_with(']') && !text.ends_with('}')) ||
      text.find('\n') != std::string_view::npos)
    return false;
  if (const auto error = parse(text).error(); error != simdjson::DEPTH_ERROR)
    return error == simdjson::SUCCESS;
  simdjson::dom::parser deep;
  return deep.allocate(text.size(), text.size()) == simdjson::SUCCESS &&
         deep.parse(text.data(), text.size()).error() == simdjson::SUCCESS;
}

std::string explain_invalid_json(std::string_view text) {
  text = without_space(text);
  switch (parse(text).error()) {
    case simdjson::UTF8_ERROR: return "not UTF-8 text";
    case simdjson::DEPTH_ERROR: return fmt::format("JSON nested more than {} deep", kMaxJsonDepth);
    case simdjson::UNCLOSED_STRING: return "invalid JSON: a string is not closed";
    case simdjson::UNESCAPED_CHARS: return "invalid JSON: a control character in a string";
    case simdjson::STRING_ERROR: return "invalid JSON: a bad escape in a string";
    default: break;
  }
  if (!text.starts_with('{') && !text.starts_with('[')) return "not JSON";
  if (!text.ends_with(text[0] == '{' ? '}' : ']'))
    return "invalid JSON: cut short, or followed by other text";
  return "invalid JSON: a misspelt value, or a missing or extra quote, comma, colon or bracket";
}

}  // namespace weir
