#pragma once

#include <functional>
#include <memory>
#include <span>

#include "net/curl.h"
#include "net/url.h"

namespace weir::net {

// An outgoing TCP or TLS connection that never blocks once it is made. TLS verifies the certificate and the
// host name.
class ClientSocket {
 public:
  // Blocks for up to 10 s, and asks `cancelled` at least once a second.
  static Result<std::unique_ptr<ClientSocket>> connect(const Url& url, const TlsFiles& tls,
                                                       std::function<bool()> cancelled);

  int fd() const { return fd_; }

  // Each returns the bytes moved, which is 0 if it would have to wait. After such a send(), TLS needs the
  // next to have the same bytes at the same address. The peer's closing is an error.
  Result<std::size_t> send(std::string_view bytes);
  Result<std::size_t> receive(std::span<char> room);

 private:
  CurlHandle curl_;
  std::function<bool()> cancelled_;
  int fd_ = -1;
};

}  // namespace weir::net
