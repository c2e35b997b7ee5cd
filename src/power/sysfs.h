#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"

namespace weir::power {

// The names in `folder` that are `prefix` and a number, sorted. None if there is no such folder.
std::vector<std::string> numbered_entries(const std::string& folder, std::string_view prefix);

// The whole numbers in an attribute, of which there is at least one.
Result<std::vector<std::int64_t>> read_numbers(const std::string& path);
Result<std::int64_t> read_number(const std::string& path);
// The attribute must exist.
Result<> write_number(const std::string& path, std::int64_t number);

}  // namespace weir::power
