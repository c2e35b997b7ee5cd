#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "mqtt/packets.h"

namespace weir::mqtt {

struct Frame {
  PacketType type{};
  std::uint8_t flags = 0;
  std::string_view body;
  std::size_t size = 0;  // Of the whole packet; known as soon as its header has arrived, and 0 before.
  bool complete = false;
};

// Looks at the packet that `in` starts with. One over `max_bytes` is refused from its header alone.
Decoded<Frame> next_frame(std::string_view in, std::size_t max_bytes, Version version = Version::k5);

// Each takes a complete frame of its own type.
Decoded<Connect> decode_connect(const Frame& frame);
Decoded<Connack> decode_connack(const Frame& frame, Version version);
Decoded<Publish> decode_publish(const Frame& frame, Version version);
Decoded<Ack> decode_ack(const Frame& frame, Version version);
Decoded<Subscribe> decode_subscribe(const Frame& frame, Version version);
Decoded<Suback> decode_suback(const Frame& frame, Version version);
Decoded<Disconnect> decode_disconnect(const Frame& frame, Version version);

// The version in which to answer a CONNECT, even one that does not decode.
Version claimed_version(const Frame& connect);

}  // namespace weir::mqtt
