#include "server/placement/load_gauge.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <utility>

#include "base/time.h"

namespace weir::server {

LoadGauge process_load() {
  return [measured = monotonic_now(), used = std::clock(), load = 0.0]() mutable {
    constexpr double kMemorySeconds = 5;
    const Instant now = monotonic_now();
    if (now - measured < kSecond) return load;
    const double elapsed = static_cast<double>(now - std::exchange(measured, now)) / kSecond;
    const std::clock_t before = std::exchange(used, std::clock());
    const double busy = share_of_cores(static_cast<double>(used - before) / CLOCKS_PER_SEC / elapsed);
    return load = std::lerp(load, busy, std::min(1.0, elapsed / kMemorySeconds));
  };
}

double share_of_cores(double cores) {
  cpu_set_t usable;
  const int count = sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable) : CPU_SETSIZE;
  return std::clamp(cores / count, 0.0, 1.0);
}

}  // namespace weir::server
