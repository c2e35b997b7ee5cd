#pragma once

#include <bpf/libbpf.h>

#include <bit>

#include "offload/ebpf/kernel.h"
#include "offload/ebpf/tables.h"

namespace weir::offload {

struct Kernel::Parts {
  struct Port {
    Plan plan;
    std::set<in_addr_t> hosts;
    std::uint64_t not_run = 0;
  };

  // Has libbpf stop by returning an error, which still consumes the record.
  static int on_record(void* context, void* data, std::size_t size) {
    Parts& parts = *static_cast<Parts*>(context);
    const auto& record = *static_cast<const weir_record*>(data);
    Message message{.kind = static_cast<Message::Kind>(record.kind),
                    .action = record.action,
                    .key = record.key,
                    .position = record.position,
                    .arrival = record.arrival,
                    .body = {static_cast<const char*>(data) + sizeof record, size - sizeof record}};
    if (message.kind != Message::Kind::Event) (*parts.emit)(record.port, message);
    for (std::uint64_t left = std::rotr(std::uint64_t{record.instances}, record.first_instance); left != 0;
         left &= left - 1) {
      message.instance = static_cast<std::uint8_t>((std::countr_zero(left) + record.first_instance) % 64);
      (*parts.emit)(record.port, message);
    }
    return --parts.records_left == 0 ? -EAGAIN : 0;
  }

  weir_counters sum_counters(PortId port) const;
  const Table& table_of(const Action& action) const {
    return action.stage == Action::Stage::Split ? positions : detectors;
  }

  std::unique_ptr<bpf_object, decltype(&bpf_object__close)> object{nullptr, bpf_object__close};
  std::unique_ptr<ring_buffer, decltype(&ring_buffer__free)> ring{nullptr, ring_buffer__free};
  int data_path = -1;
  Table addresses, ports, actions, transitions, streams, positions, detectors, clocks, settings, counters,
      records;

  std::map<PortId, Port> open;
  weir_settings known{};
  std::int64_t keys_beside_counters = 0;
  const EmitFrom* emit = nullptr;
  std::size_t records_left = 0;
  std::string frame;
};

}  // namespace weir::offload
