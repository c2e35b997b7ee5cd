#pragma once

#include <random>

#include "placement/placer.h"
#include "placement/simulation/matrix.h"

namespace weir::placement {

// The published method, as a baseline: Vivaldi in three dimensions with 32 neighbours by chance, springs
// that minimise squared distance, and the nearest node of all, unprobed.
class PlainRelaxation {
 public:
  PlainRelaxation(const Matrix& matrix, std::uint64_t seed);
  // Never a node that cannot reach an end.
  NodeId place(const Demand& query) const;

 private:
  void update(Peer& node, const Peer& other, float round_trip);

  const Matrix& matrix_;
  std::vector<Peer> nodes_;
  std::mt19937_64 random_;
};

}  // namespace weir::placement
