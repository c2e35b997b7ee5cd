#pragma once

#include <algorithm>

namespace weir {

// Enough for the mean and the variance of measurements.
struct SampleSums {
  double count = 0;
  double sum = 0;
  double squares = 0;

  void add(double sample, double times = 1) {
    count += times;
    sum += sample * times;
    squares += sample * sample * times;
  }
  void add(const SampleSums& other) {
    count += other.count;
    sum += other.sum;
    squares += other.squares;
  }
  double mean() const { return count > 0 ? sum / count : 0; }
  // The variance over the squared mean. With too little to go by it is 1, as for a Poisson process.
  double variation() const {
    return count > 1 && sum > 0 ? std::max(0.0, squares * count / (sum * sum) - 1) : 1;
  }
};

}  // namespace weir
