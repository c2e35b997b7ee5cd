#include "elastic/budget.h"

#include <algorithm>
#include <cmath>

namespace weir::elastic {

std::vector<int> share_cores(std::span<const Claim> claims, int cores) {
  std::vector<int> granted(claims.size(), 1);
  std::vector<std::size_t> hungry;
  double light_load = 0;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    if (claims[i].wanted > 1) {
      hungry.push_back(i);
    } else {
      light_load += std::min(claims[i].load, 1.0);
    }
  }
  // Rounds go in a fixed order, so an odd core does not pass back and forth as loads wobble.
  auto spare = cores - std::lround(light_load) - std::ssize(hungry);
  while (spare > 0 && !hungry.empty()) {
    for (const std::size_t i : hungry)
      if (spare-- > 0) ++granted[i];
    std::erase_if(hungry, [&](std::size_t i) { return granted[i] == claims[i].wanted; });
  }
  return granted;
}

}  // namespace weir::elastic
