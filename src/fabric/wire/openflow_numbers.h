#pragma once

#include <cstddef>
#include <cstdint>

#include "fabric/wire/frame.h"

// From the OpenFlow Switch Specification 1.3, section 7.
namespace weir::fabric::openflow {

inline constexpr std::uint8_t kVersion = 4;
inline constexpr std::size_t kHeaderBytes = 8;

enum MessageType : std::uint8_t {
  kHello = 0,
  kError = 1,
  kEchoRequest = 2,
  kEchoReply = 3,
  kFeaturesRequest = 5,
  kFeaturesReply = 6,
  kPacketIn = 10,
  kPortStatus = 12,
  kPacketOut = 13,
  kFlowMod = 14,
  kMultipartRequest = 18,
  kMultipartReply = 19,
  kBarrierRequest = 20,
  kBarrierReply = 21,
  kLastMessageType = 29,
};

inline constexpr std::uint16_t kVersionBitmap = 1;
inline constexpr std::uint16_t kMultipartFlows = 1, kMultipartAggregate = 2, kMultipartPorts = 13;
inline constexpr std::uint16_t kMatchOxm = 1;
inline constexpr std::uint16_t kApplyActions = 4;
inline constexpr std::uint16_t kActionOutput = 0, kActionSetField = 25;

constexpr std::uint32_t oxm(std::uint32_t field, std::uint32_t bytes, bool masked = false) {
  return 0x8000'0000 | field << 9 | (masked ? 0x100 | 2 * bytes : bytes);
}
inline constexpr std::uint32_t kInPort = oxm(0, 4), kEthDst = oxm(3, 6), kEthType = oxm(5, 2),
                               kIpProto = oxm(10, 1), kUdpDst = oxm(16, 2), kIp6Dst = oxm(27, 16),
                               kIp6DstMasked = oxm(27, 16, true);

constexpr std::size_t padding_after(std::size_t size) { return (8 - size % 8) % 8; }

constexpr Ip6 mask_of(int length) {
  Ip6 mask{};
  for (int i = 0; i < 16; ++i)
    mask[i] = static_cast<std::uint8_t>(0xff00 >> std::clamp(length - 8 * i, 0, 8));
  return mask;
}

}  // namespace weir::fabric::openflow
