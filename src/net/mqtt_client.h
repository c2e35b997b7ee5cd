#pragma once

#include <functional>
#include <memory>
#include <string>

#include "mqtt/client_session.h"
#include "net/client_socket.h"

namespace weir::net {

// Joins an MQTT session to a socket, for one thread that calls exchange() in a loop.
class MqttClient {
 public:
  struct Options {
    Url url;
    TlsFiles tls;
    mqtt::Connect connect;
    mqtt::ClientSession::Events events;  // Some may come before connect() returns: see session().
    std::function<bool()> cancelled = [] { return false; };
  };

  // Returns once the server has accepted the connection. Falls back to 3.1.1 if it refuses MQTT 5.
  Result<> connect(Options options);

  // From the time that connect() has a socket.
  mqtt::ClientSession& session() { return *session_; }
  std::size_t unsent_bytes() const { return sending_.size() - sent_ + session_->output_size(); }

  // Sends what it can, and hands what has come to the session. If there was nothing to do it first waits: for
  // the socket, for `other_fd` to be readable, or until the deadline.
  Result<> exchange(Instant deadline = kNever, int other_fd = -1);

  // Sends what is left and DISCONNECT, and waits for the server to close, so that nothing is lost to a reset.
  Result<> close(Instant deadline);

 private:
  Result<> open(const Options& options);
  Result<bool> flush();
  Result<> read();

  std::unique_ptr<ClientSocket> socket_;
  std::unique_ptr<mqtt::ClientSession> session_;
  std::string sending_;
  std::size_t sent_ = 0;
  bool blocked_ = false;
  bool may_have_input_ = false;  // TLS may hold bytes that poll() cannot see.
};

}  // namespace weir::net
