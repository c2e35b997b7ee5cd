#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weir {

// One step into a nested value: `.name`, or `[index]` counted from 0 and, if negative, from the end.
struct PathStep {
  std::string name;
  bool exact = false;  // Quoted. Otherwise the name matches exactly, else ignoring ASCII case.
  std::optional<std::int64_t> index;

  bool operator==(const PathStep&) const = default;
};

using Path = std::vector<PathStep>;

}  // namespace weir
