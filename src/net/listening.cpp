#include "net/listening.h"

#include <netdb.h>
#include <netinet/tcp.h>

#include <array>
#include <memory>
#include <system_error>

namespace weir::net {
namespace {

void enable(const Descriptor& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

}  // namespace

Address address_of(const sockaddr_storage& storage, socklen_t size) {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(reinterpret_cast<const sockaddr*>(&storage), size, host.data(), host.size(), nullptr, 0,
              NI_NUMERICHOST);
  // The port is at the same place in both families.
  return {host.data(), ntohs(reinterpret_cast<const sockaddr_in*>(&storage)->sin_port)};
}

Result<Descriptor> listen_on(Address& address, std::string_view protocol) {
  const addrinfo hints{AI_NUMERICHOST | AI_PASSIVE, AF_UNSPEC, SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code =
          getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found)) {
    return fail("cannot listen on {}: {}", address.text(), gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  Descriptor socket(::socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (socket) {
    enable(socket, SOL_SOCKET, SO_REUSEADDR);
    enable(socket, IPPROTO_TCP, TCP_NODELAY);  // Connections inherit these two.
    enable(socket, SOL_SOCKET, SO_KEEPALIVE);
    if (found->ai_family == AF_INET6) enable(socket, IPPROTO_IPV6, IPV6_V6ONLY);
  }
  if (!socket || bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0) {
    const std::string why = std::generic_category().message(errno);
    return fail("cannot listen for {} on {}: {}", protocol, address.text(), why);
  }
  sockaddr_storage bound{};
  socklen_t size = sizeof bound;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size);
  address.port = address_of(bound, size).port;
  return socket;
}

}  // namespace weir::net
