#pragma once

#include <mutex>

#include "fabric/control/controller.h"
#include "net/broker_socket.h"

namespace weir::fabric {

// The controller and its sockets.
class ControllerServer {
 public:
  static constexpr std::size_t kMaxConnections = 900;

  // `tls` is null for plain TCP.
  static Result<std::unique_ptr<ControllerServer>> open(const Settings& settings, const std::string& key,
                                                        net::TlsContext tls);

  const net::Address& address() const { return address_; }  // With the real port.
  // Returns once `stop_fd` is readable, and leaves the flows in the switches.
  void run(int stop_fd);
  // From any thread.
  std::string status();

 private:
  struct Connection {
    net::BrokerSocket socket;
    std::string address;
    std::size_t unsent_bytes = 0;  // At most; since the socket last took everything.
    bool heard = false;
    std::optional<std::string> ending;
  };

  ControllerServer(const Settings& settings, const std::string& key)
      : controller_(settings, key, new_stream_id()) {}

  void accept_one();
  void read(Controller::ConnectionId id, Connection& connection);
  bool write_and_close();

  net::Address address_;
  net::TlsContext tls_;
  Descriptor listener_;
  Instant accept_after_ = kLongAgo;
  std::mutex mutex_;
  Controller controller_;
  std::map<Controller::ConnectionId, Connection> connections_;
  Controller::ConnectionId last_id_ = 0;
};

}  // namespace weir::fabric
