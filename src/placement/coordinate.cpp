#include "placement/coordinate.h"

#include <algorithm>

namespace weir::placement {
namespace {

constexpr int kSweeps = 40;
constexpr double kTouching = 1e-3;

template <typename Stiffness>
Position balance(std::span<const Spring> springs, Stiffness stiffness_of) {
  std::array<double, kDimensions> sum{};
  double total = 0;
  for (const Spring& spring : springs) {
    const double stiffness = stiffness_of(spring);
    for (std::size_t i = 0; i < kDimensions; ++i) sum[i] += stiffness * spring.end.position[i];
    total += stiffness;
  }
  Position position{};
  if (total > 0) std::ranges::transform(sum, position.begin(), [&](double part) { return part / total; });
  return position;
}

}  // namespace

// Springs as stiff as their rates would minimise squared distance. Dividing each by its length, sweep after
// sweep, minimises usage itself (Weiszfeld's method).
Position relax(std::span<const Spring> springs) {
  Position position = balance(springs, [](const Spring& spring) { return spring.rate; });
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    position = balance(springs, [&](const Spring& spring) {
      return spring.rate / std::max<double>(kTouching, distance(position, spring.end.position));
    });
  }
  return position;
}

double predicted_usage(std::span<const Spring> springs, const Peer& host) {
  double usage = 0;
  for (const Spring& spring : springs) usage += spring.rate * predicted_round_trip(spring.end, host);
  return usage;
}

}  // namespace weir::placement
