#pragma once

#include <span>
#include <string>
#include <string_view>

namespace weir {

// Letter case here is ASCII's.
std::string to_lower(std::string_view text);
bool equals_ignoring_case(std::string_view a, std::string_view b);
std::string_view trim(std::string_view text);

// The candidate that `name` is most likely a misspelling of; empty if none is close.
std::string nearest_name(std::string_view name, std::span<const std::string> candidates);
// "did you mean 'x'?", or empty.
std::string suggest(std::string_view name, std::span<const std::string> candidates);

}  // namespace weir
