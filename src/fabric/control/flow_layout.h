#pragma once

#include "fabric/wire/network_order.h"
#include "fabric/wire/openflow.h"

namespace weir::fabric {

// The matches of the fabric's flows. All are for one UDP port, so other multicast is left to other flows.
struct FlowLayout {
  static constexpr std::uint16_t kLowest = 60'000, kHighest = 60'100;

  std::uint16_t udp_port = 0;

  openflow::Match to_controller() const { return {kControllerAddress, 128, udp_port, kHighest}; }
  // Drops the events that nobody wants, which another flow might flood.
  openflow::Match unwanted() const { return {event_address({}), kEventAddressBits, udp_port, kLowest}; }
  openflow::Match beacons(std::size_t tree) const { return {beacon_address(tree), 128, udp_port, kHighest}; }
  // A longer prefix has a higher priority.
  openflow::Match events(Prefix prefix) const {
    return {event_address(prefix), kEventAddressBits + prefix.length, udp_port,
            static_cast<std::uint16_t>(kLowest + 1 + prefix.length)};
  }
  // Above every flow for events, while those are rearranged.
  openflow::Match umbrella(Prefix prefix) const {
    return {event_address(prefix), kEventAddressBits + prefix.length, udp_port, kHighest};
  }

  // The inverse of events().
  std::optional<Prefix> prefix_of(const openflow::Match& match) const {
    const Prefix prefix{NetReader({reinterpret_cast<const char*>(&match.address[2]), 8}).u64(),
                        match.length - kEventAddressBits};
    const bool is_ours = prefix.length >= 0 && prefix.length <= 64 && events(prefix) == match;
    return is_ours ? std::optional(prefix) : std::nullopt;
  }
};

}  // namespace weir::fabric
