#pragma once

#include <cstdint>

#include "base/time.h"

namespace weir::schedule {

using Nanos = std::int64_t;  // A duration, or a time on the caller's clock.
inline constexpr Nanos kNanosPerMicro = 1000;

// The longest that a task should run, and so the longest that an urgent one waits for a core.
inline constexpr Nanos kSlice = 200 * kNanosPerMicro;

// Some work for a job: all of it when it is submitted, and one slice when it comes back to be run.
struct Task {
  std::uint64_t job = 0;
  std::uint8_t channel = 0;
  Nanos cost = 0;  // As estimated.
  Nanos deadline = kNever;
};

}  // namespace weir::schedule
