#pragma once

#include <algorithm>
#include <cstdlib>

#include "schedule/task.h"

namespace weir::schedule {

// Learns what a kind of job costs from those that have run.
class CostEstimate {
 public:
  // On the high side, by the usual error. Zero until something has been learnt.
  Nanos value() const { return mean_ + deviation_; }

  void learn(Nanos measured) {
    if (mean_ == 0) mean_ = measured;
    // A thread that lost its core for a while says little about the next job.
    const Nanos error = std::min(measured, kMostGrowth * mean_) - mean_;
    mean_ += error / kMemory;
    deviation_ += (std::abs(error) - deviation_) / kMemory;
  }

 private:
  static constexpr Nanos kMemory = 8;  // In jobs.
  static constexpr Nanos kMostGrowth = 3;

  Nanos mean_ = 0;
  Nanos deviation_ = 0;
};

}  // namespace weir::schedule
