#pragma once

#include "maps.h"

#define LONG_AGO (-(1LL << 62))

// Negative for what only the SQL engine can read or refuse.
static __always_inline __s64 to_time(__u64 count, __u64 unit_ns) {
  if ((__s64)count < 0) return -1;
  if (unit_ns == 0) {
    if (count >= 19000000000000 && count < 22000000000000) return -1;
    unit_ns = count < 100000000000         ? 1000000000
              : count < 100000000000000    ? 1000000
              : count < 100000000000000000 ? 1000
                                           : 1;
  }
  if (unit_ns < 1000) return count / 1000;
  return count < 200000000000000000ULL / (unit_ns / 1000) ? (__s64)(count * (unit_ns / 1000)) : -1;
}

static __always_inline struct weir_clock* clock_of(const struct work* work) {
  const __u32 port = work->event.record.port;
  return bpf_map_lookup_elem(&clocks, &port);
}

GLOBAL read_clock(struct work* work, const struct weir_port* port) {
  if (!work || !port) return 0;
  const __s64 arrival = work->event.record.arrival,
              time = to_time(read_field(work, &port->time), port->unit_ns);
  struct weir_clock* clock = clock_of(work);
  if (!clock || time < 0 || time > arrival + port->ahead) return 0;
  work->time = time;
  const __s64 credible = time < arrival ? time : arrival;
  bpf_spin_lock(&clock->lock);
  if (clock->highest != LONG_AGO) {
    __s64 own = clock->highest < arrival ? clock->highest : arrival;
    if (port->advances_when_idle) own = clock->highest + (arrival - clock->highest_arrival);
    if (own > clock->reading) clock->reading = own;
    work->watermark = clock->reading - port->lateness;
  }
  if (credible > clock->highest) {
    clock->highest = credible;
    clock->highest_arrival = arrival;
    work->is_highest = 1;
  }
  bpf_spin_unlock(&clock->lock);
  return 0;
}

// The datagram has the highest time so far, and does not go up.
GLOBAL keep_tick(struct work* work) {
  struct weir_clock* clock = work ? clock_of(work) : 0;
  if (!clock) return 0;
  const volatile __u64* words = (const __u64*)work->event.body;
  bpf_spin_lock(&clock->lock);
  for (__u32 i = 0; i < WEIR_MAX_DATAGRAM / 8 && i * 8 < work->bytes; ++i) clock->tick[i] = words[i];
  clock->tick_arrival = work->event.record.arrival;
  clock->has_tick = 1;
  bpf_spin_unlock(&clock->lock);
  return 0;
}

GLOBAL flush_tick(struct work* work, struct weir_counters* count) {
  struct weir_clock* clock = work && count ? clock_of(work) : 0;
  if (!clock || !clock->has_tick) return 0;
  volatile __u64* words = (__u64*)work->derived.body;
  work->derived.record = (struct weir_record){.port = work->event.record.port};
  bpf_spin_lock(&clock->lock);
  const __u32 has_tick = clock->has_tick;
  for (__u32 i = 0; i < WEIR_MAX_DATAGRAM / 8 && i * 8 < work->bytes; ++i) words[i] = clock->tick[i];
  work->derived.record.arrival = clock->tick_arrival;
  clock->has_tick = 0;
  bpf_spin_unlock(&clock->lock);
  if (has_tick) send_up(&work->derived, count, WEIR_TICK, work->bytes);
  return 0;
}
