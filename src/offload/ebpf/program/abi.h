#pragma once

#include <linux/bpf.h>
#include <linux/types.h>

// The maps' keys and values, shared by the eBPF program and its loader. They mirror offload/plan.h.

enum {
  WEIR_MAX_PORTS = 256,
  WEIR_MAX_DATAGRAM = 512,
  WEIR_MAX_COMPARISONS = 16,
  WEIR_MAX_TERMS = 16,
  WEIR_MAX_INSTANCES = 64,
  WEIR_MAX_AGGREGATES = 6,
  WEIR_MAX_PREDICATES = 6,
  WEIR_MAX_STATES = 256,
  WEIR_SLOTS = 8,
  WEIR_SLOT_WORDS = 8,
  WEIR_HEADER_BYTES = 42,  // Ethernet, IPv4 without options, and UDP.
  WEIR_TRAILER_BYTES = 32,
};
enum { WEIR_PASS, WEIR_SPLIT, WEIR_AGGREGATE, WEIR_PATTERN };
enum { WEIR_SUM, WEIR_MIN, WEIR_MAX, WEIR_FIRST, WEIR_LAST };
enum {
  WEIR_PASSED = 1,
  WEIR_SHORT,
  WEIR_EVENT,
  WEIR_SUMMARY,
  WEIR_MATCH,
  WEIR_LATE,
  WEIR_UNTIMELY,
  WEIR_OVERFLOW,
  WEIR_TICK
};

// The words of a packet's control block, with which user space runs the program on a datagram of its own.
enum { WEIR_CB_REQUEST, WEIR_CB_PORT, WEIR_CB_ARRIVAL_LOW, WEIR_CB_ARRIVAL_HIGH };
enum { WEIR_FROM_WIRE, WEIR_INJECT, WEIR_FLUSH_TICK };

struct weir_field {
  __u16 offset;
  __u8 bytes;  // 0 if there is no such field.
  __u8 is_signed;
  __u8 big_endian;
  __u8 padding[3];
};

struct weir_comparison {
  struct weir_field field;
  __s64 low, high;
};

struct weir_condition {
  __u16 terms[WEIR_MAX_TERMS];
  __u64 count;
};

struct weir_action {
  __u8 stage, by_arrival, comparison_count, aggregate_count, predicate_count, padding[3];
  __u8 aggregate_kinds[8];
  struct weir_field key;
  struct weir_field aggregate_fields[WEIR_MAX_AGGREGATES];
  struct weir_comparison comparisons[WEIR_MAX_COMPARISONS];
  struct weir_condition filter;
  struct weir_condition predicates[WEIR_MAX_PREDICATES];
};

struct weir_stream {
  __u64 size, shift;
  __u32 action;  // 0 if there is no such stream.
  __u16 instances;
  __u16 by_time;
};

struct weir_port {
  struct weir_field selector, time;
  struct weir_stream other_streams;
  __s64 unit_ns, lateness, ahead;
  __u32 datagram_bytes;
  __u32 advances_when_idle;
};

struct weir_address {
  __be32 host;
  __be16 port;
  __u16 padding;
};

// A port and a stream's id; an action and a key; or an action and a symbol.
struct weir_pair {
  __u64 owner;
  __s64 id;
};

struct weir_position {
  struct bpf_spin_lock lock;
  __u32 state;
  __u64 position;
};

struct weir_detector {
  struct bpf_spin_lock lock;
  __u32 state;
  __u64 position;
  __s64 slots[WEIR_SLOTS][WEIR_SLOT_WORDS];
};

// For one symbol.
struct weir_transitions {
  __u8 next[WEIR_MAX_STATES];
  __u8 release[WEIR_MAX_STATES];
};

struct weir_clock {
  struct bpf_spin_lock lock;
  __u32 has_tick;
  __s64 highest, highest_arrival, reading;
  __s64 tick_arrival;
  __u64 tick[WEIR_MAX_DATAGRAM / 8];
};

// The way to an instance.
struct weir_hop {
  __u32 interface;  // 0 if user space has to deliver.
  __u32 padding;
  __u8 header[48];  // Without lengths and checksums, and after two bytes that align the IP header.
};

struct weir_settings {
  __s64 wall_minus_monotonic;
  struct weir_hop hops[WEIR_MAX_INSTANCES];
};

struct weir_counters {
  __u64 received, too_short, oversized, dropped, passed, split, copies, absorbed, detected, untimely,
      table_full, left, lost;
  __u64 keys_added;
};

// What goes up through the ring, followed by its body.
struct weir_record {
  __s64 key;
  __u64 position;
  __s64 arrival;
  __u64 instances;  // Of an event: a bit for each.
  __u32 action;
  __u16 port;
  __u8 kind;
  __u8 first_instance;
};
