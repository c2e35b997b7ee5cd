#include "custom/protocol.h"

#include "data/convert.h"
#include "data/encoding.h"
#include "data/json.h"
#include "data/json_object.h"
#include "data/owned_value.h"

namespace weir::custom {
namespace {

constexpr std::size_t kMaxErrorBytes = 500;

// Null for no column, the value of one, and an array of several.
std::string key_json(std::string_view key) {
  std::vector<std::string> values;
  for (ByteReader in(key); !in.at_end();) append_json(values.emplace_back(), read_value(in));
  if (values.size() > 1) return json_array(values);
  return values.empty() ? "null" : values.front();
}

JsonObject request(std::string_view type, std::string_view key) {
  JsonObject json;
  json.add("type", type).add_json("key", key_json(key));
  return json;
}

Result<std::string> read_rows(Value rows, std::size_t max_rows, Arena& arena) {
  if (rows.is_null()) return std::string();
  if (!is_array(rows)) return fail("gave \"rows\" that are not an array");
  std::vector<JsonMember> members;
  append_members(members, rows, arena);
  if (members.size() > max_rows)
    return fail("gave {} rows in one answer, and max_rows is {}", members.size(), max_rows);
  for (const JsonMember& row : members) {
    if (!is_object(row.value))
      return fail("gave a row that is not an object: {}", excerpt(to_text(row.value, arena)));
  }
  return std::string(members.empty() ? "" : rows.as_text());
}

}  // namespace

std::string start_request(const Declaration& declaration, std::string_view args) {
  JsonObject json;
  json.add("type", "start").add("protocol", kProtocolVersion).add("operator", declaration.name);
  json.add_json("args", args).add("snapshot", declaration.snapshots).add("merge", declaration.merges);
  return json.take() + '\n';
}

std::string row_request(std::string_view key, Timestamp time, std::string_view row) {
  return request("row", key).add("time", Value::time(time)).add_json("row", row).take() + '\n';
}

std::string state_request(std::string_view type, std::string_view key, std::string_view state) {
  return request(type, key).add_json("state", state).take() + '\n';
}

std::string key_request(std::string_view type, std::string_view key) {
  return request(type, key).take() + '\n';
}

void append_replay(std::string& out, std::string_view request) {
  out.append(request.substr(0, request.rfind('}'))).append(",\"replay\":true}\n");
}

Result<Answer> parse_answer(std::string_view line, std::size_t max_rows, Arena& arena) {
  const std::optional<Value> json = parse_json(line, arena);
  if (!json || !is_object(*json)) {
    return fail("wrote a line that is not a JSON object (messages belong on standard error): {}",
                excerpt(line));
  }
  std::vector<JsonMember> members;
  append_members(members, *json, arena);
  Answer answer;
  for (const auto& [name, value] : members) {
    if (name == "rows") {
      answer.rows = WEIR_TRY(read_rows(value, max_rows, arena));
    } else if (name == "state") {
      answer.has_state = true;
      answer.state.clear();
      if (!value.is_null()) append_json(answer.state, value);
    } else if (name == "error") {
      if (!value.is_null()) answer.error = excerpt(to_text(value, arena), kMaxErrorBytes);
      if (!value.is_null() && answer.error.empty()) answer.error = "no reason was given";
    } else if (name == "protocol") {
      answer.protocol = value.is(Type::Int) ? value.as_int() : 0;
    } else {
      return fail("answered with the member \"{}\"; output goes in {{\"rows\": [...]}}", excerpt(name));
    }
  }
  return answer;
}

}  // namespace weir::custom
