#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "mqtt/properties.h"
#include "mqtt/protocol.h"

// Packets own no text: a decoded one points into the bytes that it came from. Before MQTT 5,
// properties and most reasons are absent when decoded and left out when encoded.
namespace weir::mqtt {

struct Publish {
  std::string_view topic;  // Empty only beside a topic alias.
  std::string_view payload;
  Properties properties;
  std::uint16_t packet_id = 0;
  std::uint8_t qos = 0;
  bool retain = false;
  bool duplicate = false;
};

struct Connect {
  Version version = Version::k5;
  std::string_view client_id;
  bool clean_start = true;
  std::uint16_t keep_alive_seconds = 0;
  std::optional<std::string_view> username;
  std::optional<std::string_view> password;
  std::optional<Publish> will;
  Properties properties;
  bool from_bridge = false;  // Mosquitto's way to ask for No Local and Retain As Published before MQTT 5.
};

struct Connack {
  bool session_present = false;
  Reason reason = Reason::kSuccess;
  Properties properties;
};

// PUBACK, PUBREC, PUBREL or PUBCOMP.
struct Ack {
  PacketType type = PacketType::kPuback;
  std::uint16_t packet_id = 0;
  Reason reason = Reason::kSuccess;
  Properties properties;
};

enum class RetainHandling : std::uint8_t { kSend, kSendIfNew, kDoNotSend };

struct SubscriptionOptions {
  std::uint8_t qos = 0;
  bool no_local = false;
  bool retain_as_published = false;
  RetainHandling retain_handling = RetainHandling::kSend;
};

// SUBSCRIBE, or UNSUBSCRIBE, whose filters have no options. Filters are valid UTF-8 but otherwise unchecked.
struct Subscribe {
  struct Filter {
    std::string_view text;
    SubscriptionOptions options;
  };
  PacketType type = PacketType::kSubscribe;
  std::uint16_t packet_id = 0;
  std::vector<Filter> filters;
  Properties properties;
};

// SUBACK or UNSUBACK.
struct Suback {
  PacketType type = PacketType::kSuback;
  std::uint16_t packet_id = 0;
  std::vector<Reason> reasons;
  Properties properties;
};

struct Disconnect {
  Reason reason = Reason::kSuccess;
  Properties properties;
};

}  // namespace weir::mqtt
