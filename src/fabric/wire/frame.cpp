#include "fabric/wire/frame.h"

#include <arpa/inet.h>

#include "fabric/wire/network_order.h"

namespace weir::fabric {
namespace {

constexpr std::size_t kUdpHeaderBytes = 8, kAddressesOffset = 22, kChecksumOffset = 60;

// RFC 8200, section 8.1. `bytes` runs from the source address to the end of the datagram.
std::uint16_t udp_checksum(std::string_view bytes, std::size_t udp_length) {
  std::uint64_t sum = udp_length + kProtocolUdp;
  for (std::size_t i = 0; i < bytes.size(); ++i)
    sum += std::uint64_t{static_cast<std::uint8_t>(bytes[i])} << (i % 2 == 0 ? 8 : 0);
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return sum == 0xffff ? 0xffff : static_cast<std::uint16_t>(~sum);
}

}  // namespace

Ip6 event_address(Prefix prefix) {
  Ip6 address{0xff, 0x0e};
  for (int i = 0; i < 8; ++i) address[2 + i] = static_cast<std::uint8_t>(prefix.bits >> (56 - 8 * i));
  return address;
}

Ip6 beacon_address(std::size_t tree) {
  Ip6 address = kControllerAddress;
  address[15] += 1 + tree;
  return address;
}

Station multicast_station(const Ip6& group) {
  return {{0x33, 0x33, group[12], group[13], group[14], group[15]}, group};
}

std::string to_text(const Ip6& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, address.data(), text.data(), text.size());
}

std::string write_frame(const Frame& frame) {
  const std::size_t length = kUdpHeaderBytes + frame.payload.size();
  std::string bytes;
  NetWriter out(bytes);
  out.bytes(frame.to.mac).bytes(frame.from.mac).u16(kEtherTypeIp6);
  out.u32(6U << 28).u16(length).u8(kProtocolUdp).u8(1).bytes(frame.from.ip).bytes(frame.to.ip);
  out.u16(frame.port).u16(frame.port).u16(length).u16(0).bytes(frame.payload);
  out.set_u16(kChecksumOffset, udp_checksum(std::string_view(bytes).substr(kAddressesOffset), length));
  return bytes;
}

std::optional<Frame> read_frame(std::string_view bytes) {
  NetReader in(bytes);
  Frame frame;
  frame.to.mac = in.array<Mac>();
  frame.from.mac = in.array<Mac>();
  if (in.u16() != kEtherTypeIp6) return std::nullopt;
  in.take(6);
  if (in.u8() != kProtocolUdp) return std::nullopt;
  in.take(1);
  frame.from.ip = in.array<Ip6>();
  frame.to.ip = in.array<Ip6>();
  in.take(2);
  frame.port = in.u16();
  const std::size_t length = in.u16();
  in.take(2);
  frame.payload = in.take(length - kUdpHeaderBytes);
  return in.ok() ? std::optional(frame) : std::nullopt;
}

}  // namespace weir::fabric
