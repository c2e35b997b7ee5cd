#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "base/metrics.h"
#include "broker/local.h"
#include "connectors/bridge_route.h"
#include "mqtt/client_session.h"

namespace weir::connectors {

// A bridge's incoming half. It acknowledges a message to the far side only once this broker has it on disk.
class BridgeReceiver {
 public:
  // What may wait in memory while the local broker is congested.
  static constexpr std::size_t kMaxHeldBytes = 64 << 20;

  // `wake` is called on the store's thread when acknowledge() has work, perhaps after this has gone.
  BridgeReceiver(const BridgeRoute& route, EchoFilter& echoes, std::function<void()> wake)
      : route_(route), echoes_(echoes), wake_(std::move(wake)) {}

  // What the last connection left unacknowledged, the far side sends again.
  void start_connection();

  // Fails if it has no room, and only a new connection would bring the message back.
  Result<> on_message(const mqtt::Publish& publish, Timestamp wall, Instant now);
  bool holds_messages() const { return !held_.empty(); }
  bool owes_acknowledgements() const { return !owed_.empty(); }
  void commit(broker::LocalBroker& broker, const broker::Consumer& consumer);
  void acknowledge(mqtt::ClientSession& session);

  const Counter& received() const { return received_; }
  const Counter& dropped() const { return dropped_; }

 private:
  struct Owed {
    std::uint64_t commit;
    std::uint16_t packet_id;
    std::uint8_t qos;
  };

  const BridgeRoute& route_;
  EchoFilter& echoes_;
  std::function<void()> wake_;
  std::vector<broker::SharedMessage> held_;
  std::size_t held_bytes_ = 0;
  std::deque<Owed> owed_;
  std::uint64_t commits_ = 0;
  std::shared_ptr<std::atomic<std::uint64_t>> durable_commits_ =
      std::make_shared<std::atomic<std::uint64_t>>(0);
  Counter received_;
  Counter dropped_;
};

}  // namespace weir::connectors
