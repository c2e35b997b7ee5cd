#include "offload/ebpf/tables.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <algorithm>
#include <fstream>

#include "base/check.h"
#include "offload/reference.h"

namespace weir::offload {
namespace {

static_assert(WEIR_MAX_DATAGRAM == kMaxDatagramBytes && WEIR_MAX_COMPARISONS == kMaxComparisons &&
              WEIR_MAX_TERMS == kMaxTerms && WEIR_MAX_INSTANCES == kMaxInstances &&
              WEIR_MAX_AGGREGATES == kMaxAggregates && WEIR_MAX_PREDICATES == kMaxPredicates &&
              WEIR_MAX_STATES == kMaxStates && WEIR_SLOTS == kMaxOpenWindows && WEIR_SLOTS == kMaxHeldRows &&
              WEIR_SLOT_WORDS == kSlotWords && WEIR_TRAILER_BYTES == kTrailerBytes);
static_assert(WEIR_PATTERN == static_cast<int>(Action::Stage::Pattern) &&
              WEIR_LAST == static_cast<int>(Aggregate::Kind::Last) &&
              WEIR_TICK == static_cast<int>(Message::Kind::Tick));

weir_field to_field(const std::optional<Field>& field) {
  if (!field) return {};
  return {field->offset, field->bytes, field->is_signed, field->big_endian, {}};
}

weir_condition to_condition(const Condition& condition) {
  weir_condition entry{.count = condition.terms.size()};
  std::ranges::copy(condition.terms, entry.terms);
  return entry;
}

}  // namespace

Table::Table(const bpf_object& object, const char* name, std::string what) : what_(std::move(what)) {
  const bpf_map* map = bpf_object__find_map_by_name(&object, name);
  WEIR_CHECK(map != nullptr);
  fd_ = bpf_map__fd(map);
  capacity_ = bpf_map__max_entries(map);
  value_bytes_ = bpf_map__value_size(map);
}

Result<void> Table::put(const void* key, const void* value) const {
  if (bpf_map_update_elem(fd_, key, value, BPF_ANY) == 0) return {};
  if (errno == E2BIG) return fail("the kernel's table is full: it has room for {} {}", capacity_, what_);
  return fail("cannot write the kernel's table of {}: {}", what_, std::strerror(errno));
}

bool Table::get(const void* key, void* value, bool locked) const {
  return bpf_map_lookup_elem_flags(fd_, key, value, locked ? BPF_F_LOCK : 0) == 0;
}

bool Table::erase(const void* key) const { return bpf_map_delete_elem(fd_, key) == 0; }

std::size_t Table::erase_all(std::span<const weir_pair> keys) const {
  auto count = static_cast<std::uint32_t>(keys.size());
  if (count > 0) bpf_map_delete_batch(fd_, keys.data(), &count, nullptr);
  return count;
}

void Table::for_each(const std::function<void(const weir_pair&, const void*)>& visit) const {
  constexpr std::uint32_t kBatch = 1024;
  std::vector<weir_pair> keys(kBatch);
  std::vector<std::uint64_t> values(std::size_t{kBatch} * value_bytes_ / 8);
  std::uint64_t bucket = 0;
  for (bool first = true, more = true; more; first = false) {
    std::uint32_t count = kBatch;
    const int error = bpf_map_lookup_batch(fd_, first ? nullptr : &bucket, &bucket, keys.data(),
                                           values.data(), &count, nullptr);
    if (error != 0 && error != -ENOENT) return;
    more = error == 0;
    for (std::size_t i = 0; i < count; ++i) visit(keys[i], &values[i * value_bytes_ / 8]);
  }
}

std::uint64_t Table::bytes() const {
  std::ifstream info(fmt::format("/proc/self/fdinfo/{}", fd_));
  std::uint64_t bytes = 0;
  for (std::string word; info >> word;) {
    if (word == "memlock:") info >> bytes;
  }
  return bytes;
}

weir_action to_entry(const Action& action) {
  weir_action entry{.stage = static_cast<__u8>(action.stage),
                    .by_arrival = action.by_arrival,
                    .comparison_count = static_cast<__u8>(action.comparisons.size()),
                    .aggregate_count = static_cast<__u8>(action.aggregates.size()),
                    .predicate_count = static_cast<__u8>(action.pattern.predicates.size()),
                    .key = to_field(action.key),
                    .filter = to_condition(action.filter)};
  std::ranges::transform(action.comparisons, entry.comparisons, [](const Comparison& each) {
    return weir_comparison{to_field(each.field), each.low, each.high};
  });
  for (std::size_t i = 0; i < action.aggregates.size(); ++i) {
    entry.aggregate_kinds[i] = static_cast<__u8>(action.aggregates[i].kind);
    entry.aggregate_fields[i] = to_field(action.aggregates[i].field);
  }
  std::ranges::transform(action.pattern.predicates, entry.predicates, to_condition);
  return entry;
}

weir_stream to_entry(const Stream& stream) {
  const Window& window = stream.window;
  return {window.size, window.shift, stream.action, static_cast<__u16>(window.instances),
          window.kind == Window::Kind::Time};
}

weir_port to_entry(const Plan& plan) {
  const Clock clock = plan.clock.value_or(Clock{});
  return {.selector = to_field(plan.selector),
          .time = plan.clock ? to_field(clock.field) : weir_field{},
          .other_streams = plan.other_streams ? to_entry(*plan.other_streams) : weir_stream{},
          .unit_ns = clock.unit_ns,
          .lateness = clock.lateness,
          .ahead = clock.ahead,
          .datagram_bytes = plan.datagram_bytes,
          .advances_when_idle = clock.advances_when_idle};
}

weir_transitions to_entry(const Pattern& pattern, std::size_t symbol) {
  weir_transitions entry{};
  for (std::size_t state = 0; state < pattern.states(); ++state) {
    const Pattern::Transition transition = pattern.transitions[(state << pattern.predicates.size()) + symbol];
    entry.next[state] = transition.next;
    entry.release[state] = transition.release;
  }
  return entry;
}

}  // namespace weir::offload
