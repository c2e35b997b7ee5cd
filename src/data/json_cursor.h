#pragma once

#include "data/arena.h"
#include "data/value.h"

namespace weir {

// Walks the members of an array or object whose text is known to be valid, without converting them.
class JsonCursor {
 public:
  explicit JsonCursor(std::string_view container)
      : at_(container.data() + 1), end_(container.data() + container.size()), object_(container[0] == '{') {}

  // Moves to the next member; false after the last.
  bool next();
  std::string_view token() const { return token_; }  // The member's value, as written.
  std::string_view name(Arena& arena) const;         // Empty in an array.
  Value value(Arena& arena) const;

 private:
  const char* at_;
  const char* end_;
  bool object_;
  std::string_view name_token_;
  std::string_view token_;
};

// The value that valid JSON text spells, given without space around it.
Value json_token_value(std::string_view token, Arena& arena);
// Just past the closing quote of the string that opens at `quote`, or `end` if it has none.
const char* skip_json_string(const char* quote, const char* end);

}  // namespace weir
