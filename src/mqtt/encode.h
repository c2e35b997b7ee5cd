#pragma once

#include <cstddef>
#include <string>

#include "mqtt/packets.h"
#include "mqtt/wire.h"

namespace weir::mqtt {

// Each appends one packet to `out`. The caller keeps strings and packets within the protocol's sizes.
void encode(std::string& out, const Connect& connect);
void encode(std::string& out, const Connack& connack, Version version);
void encode(std::string& out, const Publish& publish, Version version);
void encode(std::string& out, const Ack& ack, Version version);
void encode(std::string& out, const Subscribe& subscribe, Version version);
void encode(std::string& out, const Suback& suback, Version version);
void encode(std::string& out, const Disconnect& disconnect, Version version);

inline constexpr std::string_view kPingreq("\xc0\0", 2);
inline constexpr std::string_view kPingresp("\xd0\0", 2);

inline std::size_t body_size(const Publish& publish, Version version) {
  const std::size_t properties = publish.properties.bytes.size();
  return 2 + publish.topic.size() + (publish.qos > 0 ? 2 : 0) +
         (version == Version::k5 ? varint_size(properties) + properties : 0) + publish.payload.size();
}

inline std::size_t encoded_size(const Publish& publish, Version version) {
  const std::size_t body = body_size(publish, version);
  return 1 + varint_size(body) + body;
}

// Writes all of the packet but its payload, and returns where that goes.
inline char* put_publish_head(char* out, const Publish& publish, Version version) {
  *out++ =
      static_cast<char>(0x30 | (publish.duplicate ? 8 : 0) | publish.qos << 1 | (publish.retain ? 1 : 0));
  out = put_varint(out, body_size(publish, version));
  out = put_bytes(put_two_bytes(out, publish.topic.size()), publish.topic);
  if (publish.qos > 0) out = put_two_bytes(out, publish.packet_id);
  if (version != Version::k5) return out;
  return put_bytes(put_varint(out, publish.properties.bytes.size()), publish.properties.bytes);
}

// Writes an acknowledgement with no reason, which is the same in every version.
inline constexpr std::size_t kPlainAckBytes = 4;
inline void put_plain_ack(char* out, PacketType type, std::uint16_t packet_id) {
  out[0] = static_cast<char>(static_cast<unsigned>(type) << 4 | (type == PacketType::kPubrel ? 2 : 0));
  out[1] = 2;
  put_two_bytes(out + 2, packet_id);
}

}  // namespace weir::mqtt
