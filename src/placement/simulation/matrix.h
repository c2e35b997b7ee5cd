#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "placement/coordinate.h"

namespace weir::placement {

// Round trips between all the nodes of a simulated network.
class Matrix {
 public:
  // Row by row. A sample that is not above 0 is missing.
  Matrix(std::size_t nodes, std::vector<float> samples) : nodes_(nodes), samples_(std::move(samples)) {}
  // Sites scattered over continents, with slow access links and detours.
  static Matrix synthetic(std::size_t nodes, std::uint64_t seed);

  std::size_t size() const { return nodes_; }
  // What `from` measures; 0 if it gets no answer.
  float sample(NodeId from, NodeId to) const { return std::max(0.0F, samples_[from * nodes_ + to]); }
  // Both ends time the same path, so a link's round trip is the mean of what they measure. Infinite if
  // neither does: then nothing can flow between them.
  double round_trip(NodeId a, NodeId b) const;

 private:
  std::size_t nodes_;
  std::vector<float> samples_;
};

}  // namespace weir::placement
