#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weir {

inline constexpr std::uint64_t kMaxSize = std::uint64_t{1} << 50;

// Reads a number of bytes, "512", "10MB" (powers of 1000) or "1.5 GiB" (of 1024), up to kMaxSize.
std::optional<std::uint64_t> parse_size(std::string_view text);
// In the largest binary unit that divides it: "1536B", "64MiB".
std::string format_size(std::uint64_t bytes);

}  // namespace weir
