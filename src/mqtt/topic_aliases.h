#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "mqtt/protocol.h"

namespace weir::mqtt {

// One connection's aliases, in both directions.
class TopicAliases {
 public:
  static constexpr std::uint16_t kMaximum = 64;

  explicit TopicAliases(std::uint16_t peer_maximum) : outbound_maximum_(std::min(peer_maximum, kMaximum)) {}

  // The topic of a received PUBLISH that has an alias. A topic that is given sets the alias.
  Decoded<std::string_view> resolve(std::uint32_t alias, std::string_view topic);

  struct Outbound {
    std::uint16_t alias = 0;  // Zero for none.
    bool known = false;       // The peer has it already, so the topic may be left out.
  };
  // The first topics to be sent keep their aliases. The caller must send what this says.
  Outbound assign(std::string_view topic);

 private:
  std::uint16_t outbound_maximum_;
  std::vector<std::string> inbound_;
  std::map<std::string, std::uint16_t, std::less<>> outbound_;
};

}  // namespace weir::mqtt
