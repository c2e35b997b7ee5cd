#pragma once

#include <functional>

#include "base/result.h"

namespace weir::dataflow {

// Three stages over numbered slots, which the caller's own buffers follow.
struct Stages {
  std::function<Result<bool>(std::size_t slot)> read;     // One at a time; false at the end.
  std::function<void(std::size_t slot)> prepare;          // In parallel.
  std::function<Result<bool>(std::size_t slot)> consume;  // One at a time, in the order read; false stops.
};

std::size_t slots_for(std::size_t threads);
// The caller consumes, and every thread reads and prepares. Results do not depend on how many there are.
Result<void> run_stages(const Stages& stages, std::size_t threads);

}  // namespace weir::dataflow
