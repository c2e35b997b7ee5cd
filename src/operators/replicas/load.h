#pragma once

#include <array>
#include <cstdint>

#include "base/sample_sums.h"
#include "operators/core/key.h"

namespace weir::operators {

// What a replicated operator went through since it was last asked. Times are in seconds.
struct Load {
  SampleSums gaps;            // Between arriving rows, so its count is the arrivals.
  SampleSums service;         // Of each row handled. Timers' work is in `groups` only.
  SampleSums output_latency;  // Of each row given out, from the arrival of what caused it.
  SampleSums input_latency;   // Of each row handled, whether or not it gave any.
  struct Group {
    std::uint64_t rows = 0;
    double busy = 0;
  };
  std::array<Group, kKeyGroups> groups;
};

}  // namespace weir::operators
