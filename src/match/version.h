#pragma once

#include <atomic>
#include <cstdint>

namespace weir::match {

// Never 0 and never repeated, so that what was worked out for one object is not mistaken for another's.
inline std::uint64_t new_version() {
  static std::atomic<std::uint64_t> latest;
  return latest.fetch_add(1, std::memory_order_relaxed) + 1;
}

}  // namespace weir::match
