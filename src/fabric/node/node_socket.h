#pragma once

#include <span>

#include "base/file.h"
#include "fabric/wire/frame.h"

namespace weir::fabric {

// A node's UDP socket, which sends and receives on one interface only and never blocks.
class NodeSocket {
 public:
  static Result<NodeSocket> open(const std::string& interface, std::uint16_t port);

  int fd() const { return socket_.get(); }
  // Follows an interface that was removed and made again. Gives its MTU, or nothing while it is away.
  std::optional<std::size_t> refresh();

  bool send(const Ip6& to, std::string_view datagram) const;
  std::optional<std::string_view> receive(std::span<char> room) const;

 private:
  Descriptor socket_;
  std::string interface_;
  std::uint16_t port_ = 0;
};

}  // namespace weir::fabric
