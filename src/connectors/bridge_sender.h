#pragma once

#include <deque>
#include <vector>

#include "base/metrics.h"
#include "broker/local.h"
#include "connectors/bridge_route.h"
#include "mqtt/client_session.h"
#include "schedule/pacer.h"

namespace weir::connectors {

// A bridge's outgoing half. It holds each message that it has taken from the broker's queue until the far
// side has acknowledged it, and sends it again on each new connection.
class BridgeSender {
 public:
  static constexpr std::int64_t kWindowBytes = 8 << 20;

  BridgeSender(const BridgeSettings& settings, const BridgeRoute& route, EchoFilter& echoes)
      : settings_(settings), route_(route), echoes_(echoes) {}

  // How many more messages the window has room for.
  std::size_t room() const;
  // The same for those that must leave room for urgent ones, if the far side takes `receive_maximum` at once.
  std::size_t room_for_any(std::size_t receive_maximum) const;
  bool empty() const { return window_.empty(); }
  void add(broker::Delivery delivery);

  void start_connection() {
    next_ = 0;
    pacer_ = {};
  }
  // Publishes what the session has room for.
  void send(mqtt::ClientSession& session, Timestamp wall, Instant now);
  // Fails if the far side cannot take the message just now. It is then kept, for a new connection.
  Result<> on_published(std::uint16_t packet_id, mqtt::Reason reason, Instant now);

  bool can_release() const { return !window_.empty() && window_.front().done; }
  // Lets go of the leading messages that are done with, and says how far the broker's queue may advance.
  std::vector<broker::Commit::Acknowledgement> release();

  const Counter& held() const { return held_; }
  const Counter& held_bytes() const { return held_bytes_; }
  const Counter& sent() const { return sent_; }
  const Counter& refused() const { return refused_; }

 private:
  struct Slot {
    broker::Delivery delivery;
    std::uint16_t packet_id = 0;
    bool done = false;
  };

  void send_one(Slot& slot, mqtt::ClientSession& session, Timestamp wall, Instant now);
  void give_up(Slot& slot, std::string_view why);

  const BridgeSettings& settings_;
  const BridgeRoute& route_;
  EchoFilter& echoes_;
  std::deque<Slot> window_;
  std::size_t next_ = 0;  // The first slot that this connection has not sent.
  schedule::Pacer pacer_;
  Micros yields_to_ = kNever;  // As the last message that was not urgent said.
  Counter held_;
  Counter held_bytes_;
  Counter sent_;
  Counter refused_;
};

}  // namespace weir::connectors
