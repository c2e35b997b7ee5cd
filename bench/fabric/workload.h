#pragma once

#include <random>

#include "fabric/encoding/space.h"

namespace weir::bench {

inline constexpr std::size_t kDimensions = 3;

// Points in the unit cube. Skewed ones lie around seven hot spots, whose popularity follows Zipf's law.
class Workload {
 public:
  Workload(bool skewed, unsigned seed) : skewed_(skewed), random_(seed) {
    for (fabric::Point& spot : hot_spots_)
      for (std::size_t d = 0; d < kDimensions; ++d) spot[d] = between(0.1, 0.9);
  }

  fabric::Point point() {
    const fabric::Point& spot = hot_spots_[zipf_(random_)];
    fabric::Point point{};
    for (std::size_t d = 0; d < kDimensions; ++d)
      point[d] = skewed_ ? std::clamp(spot[d] + spread_(random_), 0.0, 1.0) : between(0, 1);
    return point;
  }

  // Subscribers look where the events are, at 1 to 10% of each range.
  fabric::Box box() {
    const fabric::Point centre = point();
    fabric::Box box;
    for (std::size_t d = 0; d < kDimensions; ++d) {
      const double reach = between(0.01, 0.1) / 2;
      box[d] = {centre[d] - reach, centre[d] + reach};
    }
    return box;
  }

  std::size_t below(std::size_t limit) { return random_() % limit; }

 private:
  double between(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }

  bool skewed_;
  std::mt19937 random_;
  std::array<fabric::Point, 7> hot_spots_{};
  std::discrete_distribution<std::size_t> zipf_{1.0, 1.0 / 2, 1.0 / 3, 1.0 / 4, 1.0 / 5, 1.0 / 6, 1.0 / 7};
  std::normal_distribution<double> spread_{0, 0.05};
};

inline bool holds(const fabric::Box& box, const fabric::Point& point) {
  for (std::size_t d = 0; d < kDimensions; ++d)
    if (point[d] < box[d].low || point[d] > box[d].high) return false;
  return true;
}

}  // namespace weir::bench
