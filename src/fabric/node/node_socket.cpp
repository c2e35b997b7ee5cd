#include "fabric/node/node_socket.h"

#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <cstring>
#include <system_error>

#include "net/socket_options.h"

namespace weir::fabric {
namespace {

constexpr int kBufferBytes = 8 << 20, kLeastMtu = 1280;

bool bind_to_device(int fd, const std::string& interface) {
  return setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, interface.data(), interface.size()) == 0;
}

}  // namespace

Result<NodeSocket> NodeSocket::open(const std::string& interface, std::uint16_t port) {
  NodeSocket made;
  made.socket_ = Descriptor(socket(AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  made.interface_ = interface;
  made.port_ = port;
  const int fd = made.fd();
  const sockaddr_in6 any{AF_INET6, htons(port)};
  const bool ready = fd >= 0 && bind_to_device(fd, interface) &&
                     net::set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1) &&
                     net::set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_LOOP, 0) &&
                     net::set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_ALL, 0) &&
                     net::set_option(fd, IPPROTO_IPV6, IPV6_DONTFRAG, 1) &&
                     bind(fd, reinterpret_cast<const sockaddr*>(&any), sizeof any) == 0;
  if (!ready)
    return fail("cannot use UDP port {} on the fabric's interface '{}': {}", port, interface,
                std::generic_category().message(errno));
  net::set_receive_buffer(fd, kBufferBytes);
  net::set_option(fd, SOL_SOCKET, SO_SNDBUF, kBufferBytes);
  return made;
}

std::optional<std::size_t> NodeSocket::refresh() {
  int bound = 0;
  socklen_t size = sizeof bound;
  getsockopt(fd(), SOL_SOCKET, SO_BINDTOIFINDEX, &bound, &size);
  ifreq request{};
  interface_.copy(request.ifr_name, IFNAMSIZ - 1);
  if (ioctl(fd(), SIOCGIFINDEX, &request) != 0) return std::nullopt;
  if (request.ifr_ifindex != bound && !bind_to_device(fd(), interface_)) return std::nullopt;
  if (ioctl(fd(), SIOCGIFMTU, &request) != 0 || request.ifr_mtu < kLeastMtu) return std::nullopt;
  return request.ifr_mtu;
}

bool NodeSocket::send(const Ip6& to, std::string_view datagram) const {
  sockaddr_in6 address{AF_INET6, htons(port_)};
  std::memcpy(&address.sin6_addr, to.data(), to.size());
  return sendto(fd(), datagram.data(), datagram.size(), 0, reinterpret_cast<const sockaddr*>(&address),
                sizeof address) >= 0;
}

std::optional<std::string_view> NodeSocket::receive(std::span<char> room) const {
  const ssize_t size = recv(fd(), room.data(), room.size(), 0);
  return size < 0 ? std::nullopt : std::optional(std::string_view(room.data(), size));
}

}  // namespace weir::fabric
