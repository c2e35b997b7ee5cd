#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/arena.h"
#include "data/path.h"
#include "data/value.h"

namespace weir {

inline constexpr int kMaxJsonDepth = 64;

// Checks untrusted text. The value may point into `text` or the arena. Nothing if it is not JSON.
// Inside an array or object, NaN and Infinity are taken for null, since many programs write them. An integer
// beyond 64 bits is a Float, and a number beyond a double's range is NULL.
std::optional<Value> parse_json(std::string_view text, Arena& arena);
// Why parse_json gave nothing.
std::string explain_invalid_json(std::string_view text);

// These take any value; all but Json have no members. Results may point into `container` or the arena.
// Of two members with one name, a step finds the first.
Value json_step(Value container, const PathStep& step, Arena& arena);  // Value::missing() if absent.
struct JsonMember {
  std::string_view name;  // Empty in an array.
  Value value;
};
void append_members(std::vector<JsonMember>& out, Value container, Arena& arena);
inline bool is_array(Value value) { return value.is(Type::Json) && value.as_text().front() == '['; }
inline bool is_object(Value value) { return value.is(Type::Json) && value.as_text().front() == '{'; }

// Times become ISO 8601 strings, intervals seconds, and bytes base64.
void append_json(std::string& out, Value value);
// The same, for loops that make room for many values at once. put_json gives the end of what it wrote.
inline std::size_t most_json_bytes(Value value) {
  return 40 + (value.points() ? value.as_text().size() * 6 : 0);
}
char* put_json(char* at, Value value);
void append_json_object(std::string& out, std::span<const JsonMember> members);
void append_json_string(std::string& out, std::string_view text);
// The fewest digits that read back as the same number, and a fraction even if it is whole: "95.0".
void append_float(std::string& out, double value);
void append_integer(std::string& out, std::int64_t value);

}  // namespace weir
