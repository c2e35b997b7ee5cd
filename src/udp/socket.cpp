#include "udp/socket.h"

#include <arpa/inet.h>
#include <linux/sock_diag.h>

#include <cstring>

#include "net/socket_options.h"

namespace weir::udp {
namespace {

constexpr std::size_t kLargestDatagram = 65'536;
constexpr int kBufferBytes = 16 << 20;
// Less than an interface's queue holds: that drops without a word, where a full socket makes its sender wait.
constexpr int kWaitingBufferBytes = 64 << 10;

bool join_if_multicast(int socket, const Endpoint& endpoint) {
  if (endpoint.is_v4()) {
    const in_addr group = endpoint.v4().sin_addr;
    return !IN_MULTICAST(ntohl(group.s_addr)) ||
           net::set_option(socket, IPPROTO_IP, IP_ADD_MEMBERSHIP, ip_mreq{group, {}});
  }
  const in6_addr group = endpoint.v6().sin6_addr;
  return !IN6_IS_ADDR_MULTICAST(&group) ||
         net::set_option(socket, IPPROTO_IPV6, IPV6_JOIN_GROUP, ipv6_mreq{group, 0});
}

}  // namespace

Result<Endpoint> Endpoint::of(const net::Address& address) {
  Endpoint endpoint;
  if (in_addr host{}; inet_pton(AF_INET, address.host.c_str(), &host) == 1) {
    endpoint.address_.v4 = {AF_INET, htons(address.port), host, {}};
  } else if (in6_addr host6{}; inet_pton(AF_INET6, address.host.c_str(), &host6) == 1) {
    endpoint.address_.v6 = {AF_INET6, htons(address.port), 0, host6, 0};
  } else {
    return fail("'{}' is not an IP address", address.host);
  }
  return endpoint;
}

std::string Endpoint::text() const {
  char host[INET6_ADDRSTRLEN] = {};
  is_v4() ? inet_ntop(AF_INET, &v4().sin_addr, host, sizeof host)
          : inet_ntop(AF_INET6, &v6().sin6_addr, host, sizeof host);
  return net::Address{host, port()}.text();
}

bool Endpoint::same_host(const Endpoint& other) const {
  if (is_v4() != other.is_v4()) return false;
  return is_v4() ? v4().sin_addr.s_addr == other.v4().sin_addr.s_addr
                 : std::memcmp(&v6().sin6_addr, &other.v6().sin6_addr, sizeof(in6_addr)) == 0;
}

Result<Descriptor> bind_socket(const net::Address& address, Overrun overrun) {
  const Endpoint endpoint = WEIR_TRY(Endpoint::of(address));
  const bool waits = overrun == Overrun::Wait;
  Descriptor socket(
      ::socket(endpoint.get()->sa_family, SOCK_DGRAM | SOCK_CLOEXEC | (waits ? 0 : SOCK_NONBLOCK), 0));
  const int fd = socket.get();
  if (!socket || (!endpoint.is_v4() && !net::set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1)) ||
      bind(fd, endpoint.get(), endpoint.size()) != 0 || !join_if_multicast(fd, endpoint))
    return fail("cannot listen on UDP {}: {}", address.text(), std::strerror(errno));
  net::set_receive_buffer(fd, kBufferBytes);
  const int send_bytes = waits ? kWaitingBufferBytes : kBufferBytes;
  net::set_send_buffer(fd, send_bytes);
  return socket;
}

Endpoint local_endpoint(int socket) {
  Endpoint endpoint;
  socklen_t size = sizeof(sockaddr_in6);
  getsockname(socket, endpoint.get(), &size);
  return endpoint;
}

std::uint64_t socket_drops(int socket) {
  std::uint32_t figures[SK_MEMINFO_VARS] = {};
  socklen_t size = sizeof figures;
  getsockopt(socket, SOL_SOCKET, SO_MEMINFO, figures, &size);
  return figures[SK_MEMINFO_DROPS];
}

Receiver::Receiver()
    : buffer_(std::make_unique_for_overwrite<char[]>(kBatch * kLargestDatagram)),
      parts_(kBatch),
      headers_(kBatch),
      datagrams_(kBatch) {
  for (std::size_t i = 0; i < kBatch; ++i) {
    parts_[i] = {&buffer_[i * kLargestDatagram], kLargestDatagram};
    headers_[i].msg_hdr = {.msg_name = datagrams_[i].from.get(),
                           .msg_namelen = sizeof(sockaddr_in6),
                           .msg_iov = &parts_[i],
                           .msg_iovlen = 1};
  }
}

std::span<const Receiver::Datagram> Receiver::receive(int socket) {
  const auto count =
      static_cast<std::size_t>(std::max(0, recvmmsg(socket, headers_.data(), kBatch, MSG_DONTWAIT, nullptr)));
  for (std::size_t i = 0; i < count; ++i) {
    datagrams_[i].bytes = {&buffer_[i * kLargestDatagram], headers_[i].msg_len};
    headers_[i].msg_hdr.msg_namelen = sizeof(sockaddr_in6);
  }
  return {datagrams_.data(), count};
}

std::string& Sender::add(const Endpoint& to) {
  datagrams_.emplace_back(to, bytes_.size());
  return bytes_;
}

std::size_t Sender::send(int socket) {
  const std::size_t count = datagrams_.size();
  parts_.resize(count);
  headers_.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    auto& [to, start] = datagrams_[i];
    parts_[i] = {&bytes_[start], (i + 1 < count ? datagrams_[i + 1].second : bytes_.size()) - start};
    headers_[i].msg_hdr = {
        .msg_name = to.get(), .msg_namelen = to.size(), .msg_iov = &parts_[i], .msg_iovlen = 1};
  }
  std::size_t failed = 0;
  for (std::size_t next = 0; next < count;) {
    const int sent = sendmmsg(socket, &headers_[next], static_cast<unsigned>(count - next), 0);
    failed += sent > 0 ? 0 : 1;
    next += static_cast<std::size_t>(std::max(sent, 1));
  }
  datagrams_.clear();
  bytes_.clear();
  return failed;
}

}  // namespace weir::udp
