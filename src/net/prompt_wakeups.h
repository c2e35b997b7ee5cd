#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace weir::net {

// Asks for the shortest time slice, so that this thread, when woken, goes ahead of one that is busy matching
// and does not wait for the next tick. Its share of the CPU stays the same. Linux before 6.12 ignores it.
inline void ask_for_prompt_wakeups() {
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
  attributes.runtime_ns = 100'000;
  if (attributes.policy == kOrdinaryPolicy) syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace weir::net
