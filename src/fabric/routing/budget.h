#pragma once

#include <algorithm>
#include <cstddef>

namespace weir::fabric {

inline constexpr std::size_t kMaxPrefixesOfNode = 32'768;

// What is left of a switch's budget after the fixed flows, and some room that lets most changes put their new
// flows before they delete the old.
constexpr std::size_t budget_for_events(std::size_t budget, std::size_t trees) {
  return budget - (2 + trees) - (1 + budget / 64);
}

// A node asks for no more than a switch could hold, and leaves room for prefixes that are on their way out.
constexpr std::size_t budget_of_node(std::size_t budget) { return std::min(budget, kMaxPrefixesOfNode / 2); }

}  // namespace weir::fabric
