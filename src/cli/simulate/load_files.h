#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace weir::cli {

// A rate for each step: from a table's column, or from a count followed by that many lines of "second rate".
// With no `column`, a table's is `value` or `rate`, or else the second of two.
Result<std::vector<double>> read_trace(const std::string& path, const std::string& column);

// Key frequencies: "KEYS 1", the start second 0, and a number for each key; or just the numbers.
Result<std::vector<double>> read_key_frequencies(const std::string& path);

}  // namespace weir::cli
