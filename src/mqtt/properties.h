#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mqtt/protocol.h"

namespace weir::mqtt {

enum class Property : std::uint8_t {
  kPayloadFormat = 0x01,
  kMessageExpiry = 0x02,
  kContentType = 0x03,
  kResponseTopic = 0x08,
  kCorrelationData = 0x09,
  kSubscriptionId = 0x0b,
  kSessionExpiry = 0x11,
  kAssignedClientId = 0x12,
  kServerKeepAlive = 0x13,
  kAuthenticationMethod = 0x15,
  kAuthenticationData = 0x16,
  kRequestProblemInformation = 0x17,
  kWillDelay = 0x18,
  kRequestResponseInformation = 0x19,
  kResponseInformation = 0x1a,
  kServerReference = 0x1c,
  kReasonString = 0x1f,
  kReceiveMaximum = 0x21,
  kTopicAliasMaximum = 0x22,
  kTopicAlias = 0x23,
  kMaximumQos = 0x24,
  kRetainAvailable = 0x25,
  kUserProperty = 0x26,
  kMaximumPacketSize = 0x27,
  kWildcardsAvailable = 0x28,
  kSubscriptionIdsAvailable = 0x29,
  kSharedSubscriptionsAvailable = 0x2a,
};

struct PropertyEntry {
  Property id;
  std::uint32_t number = 0;
  std::string_view name;  // Of a user property.
  std::string_view text;
  std::string_view encoded;
};

// A view of encoded properties, without their leading length.
struct Properties {
  std::string_view bytes;

  std::optional<std::uint32_t> number(Property id) const;
  std::optional<std::string_view> text(Property id) const;
  // The first user property of that name.
  std::optional<std::string_view> user(std::string_view name) const;
  std::vector<PropertyEntry> entries() const;

  // Appends what a server passes on unaltered with a message: not its alias, expiry, will delay or
  // subscription identifiers.
  void append_forwarded(std::string& out) const;
};

// Append one property to `out`. Texts are at most 65,535 bytes.
void add_property(std::string& out, Property id, std::uint32_t number);
void add_property(std::string& out, Property id, std::string_view text);
void add_user_property(std::string& out, std::string_view name, std::string_view text);

// A will's properties are checked as if it were a packet of this type.
inline constexpr auto kWillProperties = static_cast<PacketType>(0);

// Each property must be well-formed, in range, allowed in `packet`, and repeated only where it may be.
Decoded<> validate(Properties properties, PacketType packet);

}  // namespace weir::mqtt
