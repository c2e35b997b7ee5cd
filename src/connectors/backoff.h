#pragma once

#include <algorithm>

#include "base/time.h"

namespace weir::connectors {

// How long to wait after `failures` in a row, counted from 1.
constexpr Micros backoff(int failures, Micros first, Micros longest) {
  return std::min(first << std::clamp(failures - 1, 0, 20), longest);
}

}  // namespace weir::connectors
