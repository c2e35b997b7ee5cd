#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>

#include "connectors/bridge_receiver.h"
#include "connectors/bridge_record.h"
#include "connectors/bridge_sender.h"
#include "connectors/bridges.h"
#include "net/mqtt_client.h"
#include "net/waker.h"

namespace weir::connectors {

// One bridge: a thread that connects, moves messages both ways until the link fails, backs off, and repeats.
class Bridge {
 public:
  Bridge(broker::LocalBroker& broker, BridgeSettings settings, BridgeRecord record,
         std::uint64_t packet_size);
  ~Bridge();

  static std::string consumer_name(std::string_view bridge) { return fmt::format("bridge:{}", bridge); }

  // From here on its queue collects.
  Result<> open();
  void start();
  void ask_to_stop();
  BridgeStatus status() const;

 private:
  void run();
  Result<> connect();
  Result<> pump();
  Result<> say_goodbye();
  void subscribe();
  void on_subscribed(const mqtt::Suback& suback);
  bool refill();
  void release();
  Instant send_heartbeat(Timestamp all_sent_before);
  void save_record();
  void set_state(bool connected, std::string error = {});

  broker::LocalBroker& broker_;
  const BridgeSettings settings_;
  const std::uint64_t packet_size_;
  BridgeRecord record_;
  const BridgeRoute route_;
  // Shared with the store's thread, whose commits may outlast this.
  const std::shared_ptr<net::Waker> waker_ = std::make_shared<net::Waker>();
  EchoFilter echoes_;
  BridgeSender sender_;
  BridgeReceiver receiver_;
  std::unique_ptr<broker::Consumer> consumer_;

  bool retained_pending_ = false;

  net::MqttClient client_;
  Result<> health_;  // An error from the session's events.
  Instant next_heartbeat_ = kLongAgo;

  mutable std::mutex state_mutex_;
  BridgeStatus state_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace weir::connectors
