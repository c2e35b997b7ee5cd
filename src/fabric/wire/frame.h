#pragma once

#include <array>
#include <optional>
#include <string>

#include "fabric/encoding/prefix.h"

// The fabric's addresses, and UDP over IPv6 over Ethernet as the controller reads and writes it.
namespace weir::fabric {

using Mac = std::array<std::uint8_t, 6>;
using Ip6 = std::array<std::uint8_t, 16>;

inline constexpr std::uint16_t kEtherTypeIp6 = 0x86dd;
inline constexpr std::uint8_t kProtocolUdp = 17;
inline constexpr std::size_t kIpAndUdpHeaderBytes = 48;

struct Station {
  Mac mac{};
  Ip6 ip{};

  auto operator<=>(const Station&) const = default;
};

// An event's bits follow ff0e, so 101 is ff0e:a000::/19.
inline constexpr int kEventAddressBits = 16;
Ip6 event_address(Prefix prefix);
// ff05::7765:6972, which is "weir".
inline constexpr Ip6 kControllerAddress{0xff, 0x05, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'w', 'e', 'i', 'r'};
// The addresses after it: each reaches every node along one tree.
Ip6 beacon_address(std::size_t tree);

Station multicast_station(const Ip6& group);
std::string to_text(const Ip6& address);

struct Frame {
  Station from;
  Station to;
  std::uint16_t port = 0;  // At both ends.
  std::string_view payload;
};
std::string write_frame(const Frame& frame);
// Nothing if it is another kind of frame. The checksum is not read, since every payload is sealed.
std::optional<Frame> read_frame(std::string_view bytes);

}  // namespace weir::fabric
