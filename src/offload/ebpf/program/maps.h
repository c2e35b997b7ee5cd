#pragma once

#include "abi.h"
// After the kernel's types.
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

// Entries take memory only once they exist. The loader sets the size of the tables of streams and keys.
#define TABLE(name, key_type, value_type, size) \
  struct {                                      \
    __uint(type, BPF_MAP_TYPE_HASH);            \
    __uint(map_flags, BPF_F_NO_PREALLOC);       \
    __uint(max_entries, size);                  \
    __type(key, key_type);                      \
    __type(value, value_type);                  \
  } name SEC(".maps")

#define ARRAY(name, map_type, value_type, size) \
  struct {                                      \
    __uint(type, map_type);                     \
    __uint(max_entries, size);                  \
    __type(key, __u32);                         \
    __type(value, value_type);                  \
  } name SEC(".maps")

struct outgoing {
  struct weir_record record;
  __u8 body[WEIR_MAX_DATAGRAM + 64];  // With room for a trailer, and for whole words at any offset.
};

// One packet's working memory, which is more than the stack has. Functions that take it are global, so that
// the verifier checks each once and not on every path to it; it then requires their tests for null.
struct work {
  struct outgoing event;    // The datagram.
  struct outgoing derived;  // A tick, summary or match.
  __s64 slots[WEIR_SLOTS][WEIR_SLOT_WORDS];
  __s64 values[WEIR_MAX_AGGREGATES];
  struct weir_hop hop;
  struct weir_stream stream;
  __s64 time;  // Negative if it is untimely.
  __s64 watermark;
  __u32 bytes;
  __u32 outcomes;
  __u32 is_highest;
  __u32 has_clock;
};

TABLE(addresses, struct weir_address, __u32, 4096);
TABLE(ports, __u32, struct weir_port, WEIR_MAX_PORTS);
TABLE(actions, __u32, struct weir_action, 16384);
TABLE(transitions, struct weir_pair, struct weir_transitions, 65536);
TABLE(streams, struct weir_pair, struct weir_stream, 1);
TABLE(positions, struct weir_pair, struct weir_position, 1);
TABLE(detectors, struct weir_pair, struct weir_detector, 1);

ARRAY(clocks, BPF_MAP_TYPE_ARRAY, struct weir_clock, WEIR_MAX_PORTS);
ARRAY(settings, BPF_MAP_TYPE_ARRAY, struct weir_settings, 1);
ARRAY(counters, BPF_MAP_TYPE_PERCPU_ARRAY, struct weir_counters, WEIR_MAX_PORTS);
// A packet from the wire can interrupt one from user space, so each has its own.
ARRAY(works, BPF_MAP_TYPE_PERCPU_ARRAY, struct work, 2);
// The kernel empties this when the process that filled it ends, however it ends.
ARRAY(alive, BPF_MAP_TYPE_PROG_ARRAY, __u32, 1);

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 16 << 20);
} ring SEC(".maps");

#define GLOBAL __attribute__((noinline)) int
// Keeps the compiler from dropping or moving a bound that the verifier has to see.
#define BOUNDED(value, most)              \
  ({                                      \
    __u64 bounded = (value);              \
    asm volatile("" : "+r"(bounded));     \
    if (bounded > (most)) bounded = most; \
    asm volatile("" : "+r"(bounded));     \
    bounded;                              \
  })

static __always_inline void send_up(struct outgoing* out, struct weir_counters* count, __u8 kind,
                                    __u64 bytes) {
  out->record.kind = kind;
  if (bpf_ringbuf_output(&ring, out, sizeof out->record + BOUNDED(bytes, WEIR_MAX_DATAGRAM), 0) != 0)
    ++count->lost;
}

static __always_inline __s64 read_field(const struct work* work, const struct weir_field* field) {
  const __u64 word = *(const __u64*)&work->event.body[field->offset & (WEIR_MAX_DATAGRAM - 1)];
  const __u32 unused = (64 - 8 * field->bytes) & 63;
  const __u64 at_top = field->big_endian ? bpf_be64_to_cpu(word) : word << unused;
  if (field->is_signed) return (__s64)at_top >> unused;
  const __s64 value = (__s64)(at_top >> unused);
  return value | value >> 63;
}
