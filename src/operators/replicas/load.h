#pragma once

#include <array>
#include <cstdint>

#include "operators/core/key.h"

namespace weir::operators {

// Enough for a mean and a variance.
struct Tally {
  double count = 0;
  double sum = 0;
  double squares = 0;

  void add(double value, double times = 1) {
    count += times;
    sum += value * times;
    squares += value * value * times;
  }
  void add(const Tally& other) {
    count += other.count;
    sum += other.sum;
    squares += other.squares;
  }
  double mean() const { return count > 0 ? sum / count : 0; }
  // The standard deviation over the mean.
  double variation() const {
    return sum > 0 ? std::sqrt(std::max(0.0, squares * count / (sum * sum) - 1)) : 0;
  }
};

// What a replicated operator went through since it was last asked. Times are in seconds.
struct Load {
  Tally gaps;            // Between arriving rows, so its count is the arrivals.
  Tally service;         // Of each row handled. Timers' work is in `groups` only.
  Tally output_latency;  // Of each row given out, from the arrival of what caused it.
  Tally input_latency;   // Of each row handled, whether or not it gave any.
  struct Group {
    std::uint64_t rows = 0;
    double busy = 0;
  };
  std::array<Group, kKeyGroups> groups;
};

}  // namespace weir::operators
