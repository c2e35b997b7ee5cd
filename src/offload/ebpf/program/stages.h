#pragma once

#include <linux/errno.h>

#include "maps.h"

GLOBAL compare(const struct work* work, const struct weir_comparison* comparison) {
  if (!work || !comparison) return 0;
  const __s64 value = read_field(work, &comparison->field);
  return value >= comparison->low && value <= comparison->high;
}

GLOBAL holds(const struct weir_condition* condition, __u32 outcomes) {
  if (!condition) return 0;
  for (__u32 i = 0; i < WEIR_MAX_TERMS && i < condition->count; ++i) {
    if ((condition->terms[i] & ~outcomes) == 0) return 1;
  }
  return 0;
}

GLOBAL passes_filter(struct work* work, const struct weir_action* action) {
  if (!work || !action) return 0;
  work->outcomes = 0;
  for (__u32 i = 0; i < WEIR_MAX_COMPARISONS && i < action->comparison_count; ++i)
    work->outcomes |= (__u32)(compare(work, &action->comparisons[i]) & 1) << i;
  return holds(&action->filter, work->outcomes);
}

GLOBAL read_value(struct work* work, const struct weir_field* field, __u32 index) {
  if (work && field) work->values[BOUNDED(index, WEIR_MAX_AGGREGATES - 1)] = read_field(work, field);
  return 0;
}

static __always_inline __u64 first_holding(const struct weir_stream* stream, __u64 position) {
  return position < stream->size ? 0 : (position - stream->size) / stream->shift + 1;
}

// Null if there is no room for a new key, whose datagram then goes up.
static __always_inline void* state_for(void* table, struct work* work, struct weir_counters* count) {
  static const struct weir_detector fresh;
  const struct weir_pair key = {work->event.record.action, work->event.record.key};
  void* state = bpf_map_lookup_elem(table, &key);
  if (state) return state;
  const long error = bpf_map_update_elem(table, &key, &fresh, BPF_NOEXIST);
  if (error == 0) ++count->keys_added;
  state = bpf_map_lookup_elem(table, &key);
  if (state) return state;
  if (error == -E2BIG) {
    ++count->table_full;
    send_up(&work->event, count, WEIR_OVERFLOW, work->bytes);
  } else {
    ++count->lost;
  }
  return 0;
}

// Gives the event its position. False if it has none, and has been dealt with.
GLOBAL number_event(struct work* work, struct weir_counters* count) {
  struct weir_position* state = work && count ? state_for(&positions, work, count) : 0;
  if (!state) return 0;
  bpf_spin_lock(&state->lock);
  work->event.record.position = state->position++;
  bpf_spin_unlock(&state->lock);
  return 1;
}

static __always_inline __s64 fold(__u8 kind, __u8 is_signed, __s64 so_far, __s64 value) {
  switch (kind) {
    case WEIR_SUM: return (__s64)((__u64)so_far + (__u64)value);
    case WEIR_MIN: return (is_signed ? value < so_far : (__u64)value < (__u64)so_far) ? value : so_far;
    case WEIR_MAX: return value > so_far ? value : so_far;
    case WEIR_FIRST: return so_far;
    default: return value;
  }
}

GLOBAL aggregate(struct work* work, const struct weir_action* action, struct weir_counters* count) {
  struct weir_detector* state = work && action && count ? state_for(&detectors, work, count) : 0;
  if (!state) return 0;
  ++count->absorbed;
  for (__u32 i = 0; i < WEIR_MAX_AGGREGATES && i < action->aggregate_count; ++i)
    read_value(work, &action->aggregate_fields[i], i);
  const struct weir_stream* stream = &work->stream;
  volatile __be64* summary = (__be64*)work->derived.body;

  bpf_spin_lock(&state->lock);
  const __u64 position = state->position++, first = first_holding(stream, position),
              last = position / stream->shift;
  for (__u32 open = 0; open < WEIR_SLOTS && first + open <= last; ++open) {
    __s64* slot = state->slots[(first + open) % WEIR_SLOTS];
    if (position == (first + open) * stream->shift) {
      slot[0] = work->event.record.arrival;
      for (__u32 i = 0; i < WEIR_MAX_AGGREGATES; ++i)
        slot[i + 1] = i < action->aggregate_count ? work->values[i] : 0;
      continue;
    }
    for (__u32 i = 0; i < WEIR_MAX_AGGREGATES && i < action->aggregate_count; ++i)
      slot[i + 1] = fold(action->aggregate_kinds[i], action->aggregate_fields[i].is_signed, slot[i + 1],
                         work->values[i]);
  }
  const int closes = position + 1 == first * stream->shift + stream->size;
  for (__u32 i = 0; closes && i <= WEIR_MAX_AGGREGATES; ++i)
    summary[i] = bpf_cpu_to_be64(state->slots[first % WEIR_SLOTS][i]);
  bpf_spin_unlock(&state->lock);

  if (!closes) return 0;
  ++count->detected;
  work->derived.record = work->event.record;
  work->derived.record.position = first;
  send_up(&work->derived, count, WEIR_SUMMARY, 8 * (action->aggregate_count + 1));
  return 0;
}

static __always_inline void copy_slot(volatile __s64* to, const __s64* from) {
#pragma unroll
  for (__u32 i = 0; i < WEIR_SLOT_WORDS; ++i) to[i] = from[i];
}

GLOBAL match(struct work* work, const struct weir_action* action, struct weir_counters* count) {
  struct weir_detector* state = work && action && count ? state_for(&detectors, work, count) : 0;
  if (!state) return 0;
  ++count->absorbed;
  struct weir_pair symbol = {work->event.record.action, 0};
  for (__u32 i = 0; i < WEIR_MAX_PREDICATES && i < action->predicate_count; ++i)
    symbol.id |= (holds(&action->predicates[i], work->outcomes) & 1) << i;
  const struct weir_transitions* table = bpf_map_lookup_elem(&transitions, &symbol);
  if (!table) return 0;

  bpf_spin_lock(&state->lock);
  const __u64 position = state->position++;
  const __u32 release = table->release[state->state % WEIR_MAX_STATES];
  state->state = table->next[state->state % WEIR_MAX_STATES];
  if (work->bytes <= 8 * WEIR_SLOT_WORDS)
    copy_slot(state->slots[position % WEIR_SLOTS], (const __s64*)work->event.body);
  for (__u32 i = 0; release > 1 && i < WEIR_SLOTS; ++i) copy_slot(work->slots[i], state->slots[i]);
  bpf_spin_unlock(&state->lock);

  if (release == 0) return 0;
  ++count->detected;
  work->event.record.position = position;
  if (release == 1) {
    send_up(&work->event, count, WEIR_MATCH, work->bytes);
    return 0;
  }
  for (__u32 i = 0; i < WEIR_SLOTS && i < release; ++i) {
    copy_slot((__s64*)&work->derived.body[BOUNDED(i * work->bytes, WEIR_MAX_DATAGRAM)],
              work->slots[(position + 1 - release + i) % WEIR_SLOTS]);
  }
  work->derived.record = work->event.record;
  send_up(&work->derived, count, WEIR_MATCH, release * work->bytes);
  return 0;
}
