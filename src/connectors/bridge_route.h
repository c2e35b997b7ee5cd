#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker/message.h"
#include "connectors/bridge_settings.h"
#include "mqtt/packets.h"

// What a bridge does to a message as it crosses.
namespace weir::connectors {

// Between two Weirs: which bridge sent a message, and when it reached that bridge's broker, in epoch
// microseconds. A heartbeat says that everything from before its time has been sent.
inline constexpr std::string_view kLinkProperty = "weir-link";
inline constexpr std::string_view kArrivalProperty = "weir-arrival";
// It has overtaken older messages, so its arrival says nothing of what is still to come.
inline constexpr std::string_view kAheadProperty = "weir-ahead";
inline constexpr std::string_view kHeartbeatTopic = "$weir-link/heartbeat";
// One for each bridge that a message has crossed. No bridge carries a message twice.
inline constexpr std::string_view kViaProperty = "weir-via";

class BridgeRoute {
 public:
  // `link` tells this bridge from every other. `settings` must outlive this.
  BridgeRoute(const BridgeSettings& settings, std::string link)
      : settings_(settings), link_(std::move(link)) {}

  std::vector<std::string> local_filters() const;
  std::vector<std::string> remote_filters() const;

  // The topic on the other side; nothing if the bridge does not carry it, or it would be invalid there.
  std::optional<std::string> outgoing_topic(std::string_view local) const;
  std::optional<std::string> incoming_topic(std::string_view remote) const;

  bool has_crossed(mqtt::Properties properties) const;
  std::string outgoing_properties(const broker::Message& message, bool to_weir, Timestamp now) const;
  std::string incoming_properties(mqtt::Properties properties) const;
  std::string link_properties(Timestamp arrival) const;

 private:
  void append_crossing(std::string& out, mqtt::Properties properties) const;

  const BridgeSettings& settings_;
  std::string link_;
};

// MQTT 3.1.1 sends a client its own messages. This recognises them, for a while, by topic and payload.
class EchoFilter {
 public:
  static constexpr Micros kMemory = 30 * kSecond;
  static constexpr std::size_t kMaxRemembered = 200'000;

  void expect(std::string_view topic, std::string_view payload, Instant now);
  // True once for each expect().
  bool is_echo(std::string_view topic, std::string_view payload, Instant now);

 private:
  struct Count {
    std::size_t sent = 0;
    std::size_t unheard = 0;
  };
  void forget_old(Instant now);

  std::deque<std::pair<Instant, std::size_t>> sent_;
  std::unordered_map<std::size_t, Count> counts_;
};

}  // namespace weir::connectors
