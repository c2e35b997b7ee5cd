// The part of Kernel that reads and writes what the program has counted and remembered.
#include <algorithm>

#include "base/check.h"
#include "offload/ebpf/kernel_parts.h"

namespace weir::offload {

weir_counters Kernel::Parts::sum_counters(PortId port) const {
  std::vector<weir_counters> by_cpu(static_cast<std::size_t>(std::max(1, libbpf_num_possible_cpus())));
  counters.get(&port, by_cpu.data());
  using Words = std::array<std::uint64_t, sizeof(weir_counters) / 8>;
  Words total{};
  for (const weir_counters& each : by_cpu)
    std::ranges::transform(total, std::bit_cast<Words>(each), total.begin(), std::plus());
  return std::bit_cast<weir_counters>(total);
}

Counters Kernel::counters(PortId port) const {
  const weir_counters sum = parts_->sum_counters(port);
  return {sum.received,
          sum.too_short,
          sum.oversized,
          sum.dropped,
          sum.passed,
          sum.split,
          sum.copies,
          sum.absorbed,
          sum.detected,
          sum.untimely,
          sum.table_full,
          sum.left,
          sum.lost + parts_->open.at(port).not_run};
}

Kernel::Usage Kernel::usage() const {
  const Parts& parts = *parts_;
  Usage usage{.keys = static_cast<std::uint64_t>(parts.keys_beside_counters)};
  for (PortId port = 0; port < WEIR_MAX_PORTS; ++port) usage.keys += parts.sum_counters(port).keys_added;
  for (const auto& [id, port] : parts.open) usage.streams += port.plan.streams.size();
  for (const Table* table :
       {&parts.addresses, &parts.ports, &parts.actions, &parts.transitions, &parts.streams, &parts.positions,
        &parts.detectors, &parts.clocks, &parts.counters, &parts.records})
    usage.bytes += table->bytes();
  return usage;
}

ClockState Kernel::clock(PortId port) const {
  weir_clock entry{};
  parts_->clocks.get(&port, &entry, true);
  return {entry.highest, entry.highest_arrival, entry.reading};
}

void Kernel::set_clock(PortId port, const ClockState& state) {
  const weir_clock entry{
      .highest = state.highest, .highest_arrival = state.highest_arrival, .reading = state.reading};
  WEIR_CHECK(parts_->clocks.put(&port, &entry).has_value());
}

std::map<std::uint32_t, ActionState> Kernel::state(PortId port) const {
  std::map<std::uint32_t, ActionState> states;
  for (const Table* table : {&parts_->positions, &parts_->detectors}) {
    table->for_each([&](const weir_pair& key, const void* value) {
      const auto action = static_cast<std::uint32_t>(key.owner);
      if (!parts_->open.at(port).plan.actions.contains(action)) return;
      const bool has_slots = table == &parts_->detectors;
      weir_detector entry{};  // It begins as a weir_position does.
      std::memcpy(&entry, value, has_slots ? sizeof(weir_detector) : sizeof(weir_position));
      KeyState& state = states[action][key.id] = {entry.position, entry.state, {}};
      state.slots.resize(has_slots ? sizeof entry.slots / 8 : 0);
      if (has_slots) std::memcpy(state.slots.data(), entry.slots, sizeof entry.slots);
    });
  }
  return states;
}

Result<void> Kernel::put_state(PortId port, std::uint32_t action, const ActionState& state) {
  const Table& table = parts_->table_of(parts_->open.at(port).plan.actions.at(action));
  for (const auto& [id, held] : state) {
    const weir_pair key{action, id};
    weir_detector entry{.state = static_cast<std::uint32_t>(held.state), .position = held.position};
    if (held.slots.size() * 8 == sizeof entry.slots)
      std::memcpy(entry.slots, held.slots.data(), sizeof entry.slots);
    WEIR_TRY(table.put(&key, &entry));
    ++parts_->keys_beside_counters;
  }
  return {};
}

}  // namespace weir::offload
