#pragma once

#include <span>

#include "match/cluster.h"

namespace weir::match {

struct Stretch {
  const Cluster* cluster;
  std::uint32_t begin, end;
};

// Appends the slots of the members that pass every column. `bits` is whole pages. It uses the widest vectors
// that the processor has.
void scan_clusters(std::span<const Stretch> stretches, const std::uint8_t* bits, const double* numbers,
                   std::vector<const Slot*>& passed);

}  // namespace weir::match
