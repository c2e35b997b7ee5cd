#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace weir::elastic {

// Additive Holt-Winters smoothing with a damped trend. Weights of zero turn parts off, which gives the
// simpler forecasters: Holt's method, a moving mean, and the last value.
class HoltWinters {
 public:
  struct Weights {
    double level = 1;
    double trend = 0;
    double damping = 1;
    double season = 0;
  };

  explicit HoltWinters(Weights weights) : weights_(weights) {}

  void observe(double value);
  // Starts afresh on a history that is at least one period long.
  void fit(std::span<const double> history, std::size_t period);
  // The next values, as many as `path` holds.
  void forecast(std::span<double> path) const;

 private:
  Weights weights_;
  bool started_ = false;
  double level_ = 0;
  double trend_ = 0;
  std::vector<double> season_{0.0};
  std::size_t phase_ = 0;  // Of the next value.
};

}  // namespace weir::elastic
