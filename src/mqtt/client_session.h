#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <unordered_set>

#include "base/result.h"
#include "base/time.h"
#include "mqtt/decode.h"
#include "mqtt/packets.h"

namespace weir::mqtt {

// What a server's CONNACK said, with the protocol's defaults for what it left out.
struct ServerTerms {
  bool session_present = false;
  bool is_weir = false;
  bool retain_available = true;
  std::uint8_t maximum_qos = 2;
  std::uint32_t receive_maximum = 65535;
  std::uint32_t maximum_packet_size = kLargestPacketBytes;
};

// The client's side of one connection, with no socket and no clock: bytes in, and bytes and events out.
// After an error it is of no more use.
class ClientSession {
 public:
  // Each is optional, and may call the session.
  struct Events {
    // Pass it to acknowledge(), now or later, but in order. Its text lasts only for the call.
    std::function<void(const Publish&)> on_message;
    // The server has taken, or with a failure refused, a QoS 1 or 2 message.
    std::function<void(std::uint16_t packet_id, Reason)> on_published;
    std::function<void(const Suback&)> on_subscribed;
  };

  static constexpr Micros kConnectTimeout = 30 * kSecond;

  ClientSession(const Connect& connect, Events events, Instant now);

  bool connected() const { return connected_; }
  Version version() const { return version_; }
  const ServerTerms& terms() const { return terms_; }
  // Whether the connection was refused because the server is older than this version of MQTT.
  bool version_refused() const { return version_refused_; }
  // Whether the server ended the connection with a DISCONNECT that gave a failure.
  bool was_disconnected() const { return was_disconnected_; }

  // Whether the server's Receive Maximum leaves room for another message of that QoS.
  bool can_publish(std::uint8_t qos) const;
  std::size_t in_flight() const { return in_flight_.size(); }
  // Returns the packet identifier given to it, which is 0 at QoS 0.
  std::uint16_t publish(Publish publish);
  void subscribe(Subscribe subscribe);
  void acknowledge(std::uint16_t packet_id, std::uint8_t qos);
  void disconnect();

  Result<> receive(std::string_view bytes, Instant now);
  // Any other sign that the server is there, such as a blocked socket taking bytes again.
  void note_life(Instant now) { alive_at_ = now; }

  // Pings when it is time to, and fails if the server has stopped answering.
  Result<> advance(Instant now);
  Instant deadline() const;

  std::size_t output_size() const { return output_.size(); }
  std::string take_output(Instant now);

 private:
  Result<> handle(const Frame& frame);
  Result<> handle_connack(const Frame& frame);
  void handle_ack(const Ack& ack);
  std::uint16_t new_packet_id();

  const Version version_;
  const std::size_t max_packet_bytes_;
  Events events_;
  ServerTerms terms_;
  bool connected_ = false;
  bool version_refused_ = false;
  bool was_disconnected_ = false;
  bool said_goodbye_ = false;
  std::string input_;
  std::string output_;

  std::uint16_t last_packet_id_ = 0;
  std::unordered_set<std::uint16_t> in_flight_;
  std::unordered_set<std::uint16_t> awaiting_release_;  // Incoming QoS 2.

  Micros keep_alive_;
  Instant sent_at_;
  Instant alive_at_;
  std::optional<Instant> asked_at_;  // When a PINGREQ went out that nothing has followed.
};

}  // namespace weir::mqtt
