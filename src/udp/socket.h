#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"
#include "net/address.h"

namespace weir::udp {

// An IPv4 or IPv6 socket address.
class Endpoint {
 public:
  Endpoint() = default;
  // Its host is an IP address.
  static Result<Endpoint> of(const net::Address& address);

  const sockaddr* get() const { return &address_.any; }
  sockaddr* get() { return &address_.any; }
  socklen_t size() const { return is_v4() ? sizeof(sockaddr_in) : sizeof(sockaddr_in6); }
  bool is_v4() const { return address_.any.sa_family == AF_INET; }
  const sockaddr_in& v4() const { return address_.v4; }
  const sockaddr_in6& v6() const { return address_.v6; }
  std::uint16_t port() const { return ntohs(is_v4() ? address_.v4.sin_port : address_.v6.sin6_port); }
  std::string text() const;

  bool same_host(const Endpoint& other) const;
  bool operator==(const Endpoint& other) const { return same_host(other) && port() == other.port(); }

 private:
  union {
    sockaddr_in6 v6;
    sockaddr_in v4;
    sockaddr any;
  } address_{};
};

// What becomes of datagrams that are sent faster than the link takes them.
enum class Overrun : std::uint8_t { Drop, Wait };

// With a large receive buffer. A multicast address is joined.
Result<Descriptor> bind_socket(const net::Address& address, Overrun overrun = Overrun::Drop);
Endpoint local_endpoint(int socket);
// How many datagrams the kernel has dropped there, for want of room or for a bad checksum.
std::uint64_t socket_drops(int socket);

// Reads datagrams in batches, with recvmmsg.
class Receiver {
 public:
  static constexpr std::size_t kBatch = 64;
  struct Datagram {
    std::string_view bytes;
    Endpoint from;
  };
  Receiver();

  // Those that are waiting, if any. They last until the next call.
  std::span<const Datagram> receive(int socket);

 private:
  std::unique_ptr<char[]> buffer_;
  std::vector<iovec> parts_;
  std::vector<mmsghdr> headers_;
  std::vector<Datagram> datagrams_;
};

// Writes datagrams in batches, with sendmmsg.
class Sender {
 public:
  // What is appended to this, up to the next call, is one datagram.
  std::string& add(const Endpoint& to);
  std::size_t waiting() const { return datagrams_.size(); }
  // Returns how many could not be sent.
  std::size_t send(int socket);

 private:
  std::string bytes_;
  std::vector<std::pair<Endpoint, std::size_t>> datagrams_;  // With where each starts.
  std::vector<iovec> parts_;
  std::vector<mmsghdr> headers_;
};

}  // namespace weir::udp
