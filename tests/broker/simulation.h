#pragma once

#include <list>
#include <set>

#include "broker/committer.h"
#include "mqtt/decode.h"
#include "mqtt/encode.h"
#include "support/fake_disk.h"

namespace weir::broker {

constexpr std::uint32_t kLong = 100'000;  // A session expiry that no test reaches.

// The broker's logic on a fake disk and a fake clock, with no thread and no socket.
class Simulation {
 public:
  explicit Simulation(Settings settings = {}, unsigned seed = 0);

  State& state() { return *state_; }
  store::Store& store() { return *store_; }
  void commit();
  // Plays a matching thread, whose task is two steps of about 0.1 ms. False if there is no task.
  bool run_task();
  void advance(Micros duration);
  void step_wall_clock(Micros step) { state_->now.wall = now_.wall += step; }
  // Loses everything that is not synced, and breaks every connection.
  void crash();
  void set_channels(std::vector<ChannelSettings> channels);
  // Commits, and lets every peer answer, until nothing more happens.
  void settle();

  FakeDisk disk;
  std::mt19937 random;

 private:
  friend class Peer;
  void boot();

  Settings settings_;
  Now now_{kDay, 20'000 * kDay};
  std::unique_ptr<store::Store> store_;
  std::unique_ptr<State> state_;
  std::unique_ptr<Committer> committer_;
  std::list<Client> clients_;
  std::list<class Peer*> peers_;
};

// A client that keeps its half of a session as section 4.3 of the specification describes.
class Peer {
 public:
  struct Received {
    std::string topic;
    std::string payload;
    std::string properties;
    mqtt::Publish flags;  // Without its text.
  };

  Peer(Simulation& simulation, std::string name, std::uint32_t expiry_seconds = 0,
       mqtt::Version version = mqtt::Version::k5);
  Peer(const Peer&) = delete;
  ~Peer() { simulation_.peers_.remove(this); }

  // Returns Session Present.
  bool connect();
  void hang_up();
  bool is_connected() const { return client_ != nullptr; }
  void subscribe(std::string_view filter, mqtt::SubscriptionOptions options, std::uint32_t identifier = 0);
  void publish(const std::string& topic, const std::string& payload, std::uint8_t qos = 1,
               bool retain = false, const std::string& properties = {});
  template <typename Packet>
  void send(const Packet& packet) {
    mqtt::encode(unsent_, packet, hello.version);
  }

  // Each returns whether anything moved.
  bool write();
  bool read();
  // The payloads that have arrived since it was last asked, once all has settled.
  std::vector<std::string> take();

  mqtt::Connect hello;
  std::string hello_properties;
  bool acknowledges = true;
  bool reads = true;
  std::vector<Received> received;
  std::vector<std::string> accepted;  // Payloads that the broker has taken over.
  std::vector<std::string> refused;
  std::vector<mqtt::Reason> subscription_results;
  std::optional<mqtt::Reason> farewell;

 private:
  friend class Simulation;
  struct InFlight {
    std::string packet;  // The PUBLISH, and later the PUBREL.
    std::string payload;
  };

  void handle(const mqtt::Frame& frame);
  void on_publish(const mqtt::Publish& publish);
  void on_ack(const mqtt::Ack& ack);

  Simulation& simulation_;
  std::string name_;
  Client* client_ = nullptr;
  std::string unsent_;
  std::string unread_;
  bool session_present_ = false;
  std::map<std::uint16_t, InFlight> in_flight_;
  std::set<std::uint16_t> unreleased_;
};

// "0", "1", ... with `prefix` before each.
std::vector<std::string> numbered(int count, const std::string& prefix = {});

}  // namespace weir::broker
