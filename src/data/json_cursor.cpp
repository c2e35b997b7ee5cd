#include "data/json_cursor.h"

#include <charconv>

#include "base/text.h"
#include "data/json.h"

namespace weir {
namespace {

bool is_space(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; }

const char* skip_container(const char* at, const char* end) {
  int depth = 0;
  do {
    if (*at == '"') {
      at = skip_json_string(at, end);
      continue;
    }
    if (*at == '{' || *at == '[') ++depth;
    if (*at == '}' || *at == ']') --depth;
    ++at;
  } while (depth > 0);
  return at;
}

const char* skip_value(const char* at, const char* end) {
  if (*at == '"') return skip_json_string(at, end);
  if (*at == '{' || *at == '[') return skip_container(at, end);
  while (*at != ',' && *at != '}' && *at != ']' && !is_space(*at)) ++at;
  return at;
}

Value number_value(std::string_view token) {
  std::int64_t integer = 0;
  const auto [stop, error] = std::from_chars(token.begin(), token.end(), integer);
  if (error == std::errc{} && stop == token.end()) return Value::integer(integer);
  double real = 0;  // Stays zero if the number is too small; one too large is not valid.
  std::from_chars(token.begin(), token.end(), real);
  return Value::real(real);
}

Value element(Value array, std::int64_t index, Arena& arena) {
  if (index < 0) {
    for (JsonCursor counter(array.as_text()); counter.next();) ++index;
  }
  for (JsonCursor cursor(array.as_text()); index >= 0 && cursor.next(); --index) {
    if (index == 0) return cursor.value(arena);
  }
  return Value::missing();
}

Value member(Value object, const PathStep& step, Arena& arena) {
  std::string_view other_case;
  for (JsonCursor cursor(object.as_text()); cursor.next();) {
    const std::string_view name = cursor.name(arena);
    if (name.size() != step.name.size()) continue;
    if (name == step.name) return cursor.value(arena);
    if (!step.exact && other_case.empty() && equals_ignoring_case(name, step.name))
      other_case = cursor.token();
  }
  return other_case.empty() ? Value::missing() : json_token_value(other_case, arena);
}

}  // namespace

const char* skip_json_string(const char* quote, const char* end) {
  for (const char* at = quote + 1; at < end; ++at) {
    if (*at == '"') return at + 1;
    if (*at == '\\' && at + 1 < end) ++at;
  }
  return end;
}

Value json_token_value(std::string_view token, Arena& arena) {
  switch (token.front()) {
    case '{':
    case '[': return Value::json(token);
    case 't': return Value::boolean(true);
    case 'f': return Value::boolean(false);
    case 'n': return {};
    case '"':
      if (token.find('\\') != std::string_view::npos) return parse_json(token, arena).value_or(Value());
      return Value::text(token.substr(1, token.size() - 2));
    default: return number_value(token);
  }
}

bool JsonCursor::next() {
  while (is_space(*at_) || *at_ == ',') ++at_;
  if (*at_ == '}' || *at_ == ']') return false;
  if (object_) {
    name_token_ = {at_, skip_json_string(at_, end_)};
    at_ = name_token_.end();
    while (is_space(*at_) || *at_ == ':') ++at_;
  }
  token_ = {at_, skip_value(at_, end_)};
  at_ = token_.end();
  return true;
}

std::string_view JsonCursor::name(Arena& arena) const {
  return object_ ? json_token_value(name_token_, arena).as_text() : std::string_view();
}

Value JsonCursor::value(Arena& arena) const { return json_token_value(token_, arena); }

Value json_step(Value container, const PathStep& step, Arena& arena) {
  if (step.index) return is_array(container) ? element(container, *step.index, arena) : Value::missing();
  return is_object(container) ? member(container, step, arena) : Value::missing();
}

void append_members(std::vector<JsonMember>& out, Value container, Arena& arena) {
  if (!container.is(Type::Json)) return;
  for (JsonCursor cursor(container.as_text()); cursor.next();) {
    out.push_back({cursor.name(arena), cursor.value(arena)});
  }
}

}  // namespace weir
