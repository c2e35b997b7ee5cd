#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "custom/declaration.h"
#include "data/arena.h"

// The JSON lines between Weir and an operator's program. Every request has one line for an answer.
namespace weir::custom {

inline constexpr int kProtocolVersion = 1;

// Each gives a whole line. `key` is as operators::encode_keys gives it, and the other texts are JSON.
std::string start_request(const Declaration& declaration, std::string_view args);
std::string row_request(std::string_view key, Timestamp time, std::string_view row);
// "restore" or "merge".
std::string state_request(std::string_view type, std::string_view key, std::string_view state);
// "snapshot", "forget" or "finish".
std::string key_request(std::string_view type, std::string_view key);
// Appends a request again, marked as one whose answer will not be used.
void append_replay(std::string& out, std::string_view request);

struct Answer {
  std::string rows;   // An array of objects; empty if there are none.
  std::string state;  // Empty for null.
  std::string error;
  bool has_state = false;
  std::int64_t protocol = 0;
};
// An error continues a sentence that begins "the program".
Result<Answer> parse_answer(std::string_view line, std::size_t max_rows, Arena& arena);

}  // namespace weir::custom
