#pragma once

#include <random>

#include "base/result.h"
#include "placement/placer.h"
#include "placement/simulation/matrix.h"

namespace weir::placement {

// Aggregates over producers of equal rate, each with one consumer, all at nodes drawn by chance.
struct Workload {
  std::size_t queries = 1000;  // In each run.
  std::size_t runs = 3;        // Each finds its coordinates afresh.
  std::size_t producers = 4;
  double selectivity = 0.125;  // Output, over all input.
  std::uint64_t seed = 1;
};

// Its ends are distinct if there are enough nodes. Its consumer and first producer reach every end.
Result<Demand> draw_query(const Workload& workload, const Matrix& matrix, std::mt19937_64& random);

// These are the judge's: they see the whole matrix. Usage is infinite if the host cannot reach an end.
double usage_at(std::span<const Flow> flows, NodeId host, const Matrix& matrix);
double usage_at(const Demand& query, NodeId host, const Matrix& matrix);
NodeId optimal_host(const Demand& query, const Matrix& matrix);
// The longest path from a producer through the host to the consumer, over the longest direct one.
double delay_stretch(const Demand& query, NodeId host, const Matrix& matrix);

}  // namespace weir::placement
