#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "net/tls_context.h"

namespace weir::net {

// A protocol between a server's socket and MQTT. It does no I/O: it appends what it has decoded to
// `up`, and what it must send to `down`.
class Layer {
 public:
  virtual ~Layer() = default;

  // Takes all of `bytes`. An error ends the connection, and so does the peer's goodbye.
  virtual Result<> receive(std::string_view bytes, std::string& up, std::string& down) = 0;
  virtual void send(std::string_view bytes, std::string& down) = 0;
  // Says goodbye.
  virtual void finish(std::string& down) = 0;

  // The common name in the peer's verified certificate.
  virtual std::optional<std::string> peer_name() const { return std::nullopt; }
};

std::unique_ptr<Layer> make_tls_layer(const TlsContext& context);
std::unique_ptr<Layer> make_websocket_layer();
// `outer` is the one next to the socket.
std::unique_ptr<Layer> stack_layers(std::unique_ptr<Layer> outer, std::unique_ptr<Layer> inner);

}  // namespace weir::net
