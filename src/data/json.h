#pragma once

#include <string>
#include <vector>

#include "data/arena.h"
#include "data/path.h"
#include "data/value.h"

namespace weir {

inline constexpr int kMaxJsonDepth = 64;

// Checks untrusted text. The value may point into `text` or the arena. Nothing if it is not JSON.
std::optional<Value> parse_json(std::string_view text, Arena& arena);

// These take any value; all but Json have no members. Results may point into `container` or the arena.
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
void append_json_string(std::string& out, std::string_view text);

}  // namespace weir
