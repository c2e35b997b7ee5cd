#pragma once

#include <span>
#include <vector>

namespace weir::elastic {

struct Claim {
  int wanted = 1;   // Replicas.
  double load = 0;  // Cores' worth of work.
};

// The replicas that each operator may have. Operators that want one always get it, and share cores according
// to their load. The rest divide what is left, so that none could get more except from one that has no more.
std::vector<int> share_cores(std::span<const Claim> claims, int cores);

}  // namespace weir::elastic
