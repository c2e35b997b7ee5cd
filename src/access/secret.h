#pragma once

#include <string>
#include <string_view>

namespace weir::access {

// From the system's cryptographic generator.
std::string random_bytes(std::size_t count);
std::string random_hex(std::size_t bytes);

// Takes a time that does not depend on where they differ.
bool secrets_equal(std::string_view a, std::string_view b);

}  // namespace weir::access
