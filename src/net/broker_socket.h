#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/file.h"
#include "broker/outbox.h"
#include "net/layer.h"

namespace weir::net {

// A non-blocking connection to an MQTT client. It keeps only what is left over: input that is not yet a
// whole packet, and output that the kernel has not taken.
class BrokerSocket {
 public:
  // `layer` is null for plain TCP.
  BrokerSocket(Descriptor socket, std::unique_ptr<Layer> layer)
      : socket_(std::move(socket)), layer_(std::move(layer)) {}

  int fd() const { return socket_.get(); }
  const Layer* layer() const { return layer_.get(); }

  // Reads once, and returns how much of `room` now holds input; that stays in use until consume(). An
  // error says why no more will come, but input() may still have grown.
  Result<std::size_t> read(std::span<char> room);
  std::string_view input() const { return kept_.empty() ? fresh_ : kept_.view(); }
  void consume(std::size_t count);
  // Reads and ignores; false at the end.
  bool discard(std::span<char> room);

  void write(broker::Buffer bytes);
  void say_goodbye();
  // Returns whether any byte went. If the peer is gone, the output is dropped and reading tells why.
  bool flush();
  bool has_unsent() const { return !unsent_.empty(); }
  std::size_t unsent_bytes() const { return unsent_.size() - sent_; }

 private:
  Result<> unwrap(std::string_view bytes);

  Descriptor socket_;
  std::unique_ptr<Layer> layer_;
  std::string_view fresh_;
  broker::Buffer kept_;
  broker::Buffer unsent_;
  std::size_t sent_ = 0;  // Of `unsent_`.
  std::size_t unsent_replies_ = 0;
};

}  // namespace weir::net
