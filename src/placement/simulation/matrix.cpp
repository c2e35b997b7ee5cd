#include "placement/simulation/matrix.h"

#include <limits>
#include <random>

#include "placement/overlay.h"

namespace weir::placement {

double Matrix::round_trip(NodeId a, NodeId b) const {
  if (a == b) return 0;
  const double timed = link_round_trip(sample(a, b), sample(b, a));
  return timed > 0 ? timed : std::numeric_limits<double>::infinity();
}

// No coordinates fit it exactly: each pair of carriers has a detour of its own, and so has each link.
Matrix Matrix::synthetic(std::size_t nodes, std::uint64_t seed) {
  constexpr std::size_t kContinents = 5, kCarriers = 12;
  struct Site {
    double x = 0, y = 0, access = 0;
    std::size_t carrier = 0;
  };
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> unit;
  std::normal_distribution<double> spread(0, 18);
  std::exponential_distribution<double> tail;

  std::array<Site, kContinents> continents;
  for (Site& continent : continents) continent = {260 * unit(random), 140 * unit(random)};
  std::array<std::array<double, kCarriers>, kCarriers> detours{};
  for (std::size_t a = 0; a < kCarriers; ++a) {
    for (std::size_t b = 0; b < a; ++b) detours[a][b] = detours[b][a] = 0.15 * tail(random);
  }
  std::vector<Site> sites(nodes);
  for (Site& site : sites) {
    const Site& continent = continents[random() % kContinents];
    site = {continent.x + spread(random), continent.y + spread(random), 0.2 + 4 * tail(random),
            random() % kCarriers};
  }
  std::vector<float> samples(nodes * nodes);
  for (std::size_t a = 0; a < nodes; ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      const double straight = std::hypot(sites[a].x - sites[b].x, sites[a].y - sites[b].y);
      const double detour = 1 + detours[sites[a].carrier][sites[b].carrier] + 0.05 * tail(random);
      samples[a * nodes + b] = samples[b * nodes + a] =
          static_cast<float>(straight * detour + sites[a].access + sites[b].access);
    }
  }
  return {nodes, std::move(samples)};
}

}  // namespace weir::placement
