#pragma once

#include <string_view>

#include "data/arena.h"

namespace weir::operators {

// Stored with keyed state, so it never changes.
inline constexpr std::uint16_t kKeyGroups = 256;

enum class KeyMatch {
  Grouping,  // 1 and 1.0 are one key, and '1' another.
  Joining    // Whatever `=` may find equal is one key, so the condition must still be checked.
};

// Each row's key as bytes, which read_value turns back into its values.
const std::string_view* encode_keys(const Value* const* columns, std::size_t width, std::size_t rows,
                                    KeyMatch match, Arena& arena);
std::string_view encode_key(Value value, Arena& arena);

// The same on every machine and in every version.
std::uint64_t stable_hash(std::string_view bytes);
std::uint16_t key_group(std::string_view key);

}  // namespace weir::operators
