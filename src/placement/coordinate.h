#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <span>

// Distances and round trips are in milliseconds, rates in bytes a second, and usage is their product.
namespace weir::placement {

using NodeId = std::uint32_t;

inline constexpr std::size_t kDimensions = 8;
using Position = std::array<float, kDimensions>;

inline float distance(const Position& a, const Position& b) {
  float sum = 0;
  for (std::size_t i = 0; i < kDimensions; ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return std::sqrt(sum);
}

// A node's place in the cost space.
struct Peer {
  NodeId id = 0;
  Position position{};
  float height = 0;  // Its access link, which every path to it pays for.
  float error = 1;   // Of its predictions, as a fraction of its round trips.
  float load = 0;    // From 0 to 1.
};

inline double predicted_round_trip(const Peer& a, const Peer& b) {
  return a.id == b.id ? 0 : distance(a.position, b.position) + a.height + b.height;
}

// How far its load lifts a node out of the latency space: nothing up to half, and 100 ms when full.
inline double load_distance(double load) { return load <= 0.5 ? 0 : 400 * (load - 0.5) * (load - 0.5); }

// A node, and the data rate that ties an operator to it.
struct Spring {
  Peer end;
  double rate = 0;
};

// The position with the least sum of rate times distance.
Position relax(std::span<const Spring> springs);
double predicted_usage(std::span<const Spring> springs, const Peer& host);

}  // namespace weir::placement
