#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "net/address.h"
#include "net/event_loop.h"

namespace weir::net {

struct ListenerOptions {
  Address address;
  TlsContext tls;  // Null for plain TCP.
  bool websocket = false;
  bool name_from_certificate = false;
};

// Listens for MQTT clients, and shares them among the event loops.
class MqttServer {
 public:
  // Binds every address. Clients wait in the kernel's backlog until start().
  static Result<std::unique_ptr<MqttServer>> open(broker::Hub& hub, std::size_t loops,
                                                  std::vector<ListenerOptions> listeners);
  // Disconnects every client.
  ~MqttServer();

  void start();
  Address address(std::size_t listener) const {
    return listeners_.at(listener).options.address;
  }  // With its real port.
  void replace_tls(std::size_t listener, TlsContext tls);  // For connections still to come.

 private:
  struct Listener {
    ListenerOptions options;
    Descriptor socket;
  };
  struct Loop {
    std::unique_ptr<EventLoop> loop;
    Instant sampled = 0;
    Micros cpu_time = 0;
    bool busy = false;
  };

  explicit MqttServer(broker::Hub& hub) : hub_(hub) {}
  void run();
  void accept_one(const Listener& listener);
  EventLoop& choose_loop();

  broker::Hub& hub_;
  std::vector<Listener> listeners_;
  std::mutex tls_mutex_;
  std::vector<Loop> loops_;
  Waker waker_;
  std::atomic<bool> stopping_ = false;
  std::thread acceptor_;
};

}  // namespace weir::net
