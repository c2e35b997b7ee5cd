#pragma once

#include <netinet/in.h>

#include <array>
#include <cstdint>
#include <optional>
#include <set>

namespace weir::offload {

// All that the eBPF program needs to send a datagram to another host.
struct NextHop {
  std::uint32_t interface = 0;
  std::array<std::uint8_t, 42> headers{};  // Ethernet, IPv4 and UDP, without lengths and checksums.
};

// From the routing and neighbour tables. Empty if the host is this one, is not reached by Ethernet, or has
// not answered ARP; ordinary traffic to it sees to that.
std::optional<NextHop> find_next_hop(const sockaddr_in& to, std::uint16_t from_port);

std::set<in_addr_t> local_addresses();

}  // namespace weir::offload
