#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace weir::elastic {

// Keeps a series' recent past, and finds the period after which it best repeats itself.
class CycleFinder {
 public:
  static constexpr std::size_t kLongestPeriod = 720;

  void observe(double value);
  // Zero if the series does not repeat.
  std::size_t period() const;
  std::span<const double> history() const { return history_; }

 private:
  std::vector<double> history_;
  // By lag: the running distance between a value and the one that many steps before it.
  std::vector<double> distance_;
  std::vector<double> weight_;
};

}  // namespace weir::elastic
