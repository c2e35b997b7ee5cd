#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#include "base/time.h"

namespace weir {

// A thread that wakes goes ahead of a running one whose slice is longer; otherwise it may wait for the next
// tick, some milliseconds off. So an event loop goes ahead of matching, and that ahead of ordinary threads.
inline constexpr Micros kEventLoopTimeSlice = 100, kMatchingTimeSlice = 400;

// For the calling thread, whose share of the CPU stays the same. Linux before 6.12 ignores it.
inline void ask_for_time_slice(Micros slice) {
  // The first version of sched_attr, in sched_setattr(2). The C library has no wrapper.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes{};
  constexpr std::uint32_t kOrdinaryPolicy = 0;
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.runtime_ns = slice * 1000;
  if (attributes.policy == kOrdinaryPolicy) syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace weir
