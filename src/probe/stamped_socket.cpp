#include "probe/stamped_socket.h"

#include <linux/errqueue.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <array>
#include <cstring>
#include <system_error>

#include "net/socket_options.h"

namespace weir::probe {
namespace {

constexpr int kBufferBytes = 32 << 20;
constexpr std::size_t kLargestDatagram = 65'536;
// So that a flood cannot keep the probe from sending.
constexpr int kMostReadsAtOnce = 4096;

std::string last_error() { return std::generic_category().message(errno); }

Nanos nanos_of(const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

struct Received {
  std::string_view bytes;
  Stamp stamp;
  std::optional<std::uint32_t> departure;
};

std::optional<Received> receive(int fd, int flags) {
  thread_local std::vector<char> bytes(kLargestDatagram);
  alignas(cmsghdr) std::array<char, 256> control;
  iovec vector{bytes.data(), bytes.size()};
  msghdr message{
      .msg_iov = &vector, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  const ssize_t size = ::recvmsg(fd, &message, flags | MSG_DONTWAIT);
  if (size < 0) return std::nullopt;
  Received received{{bytes.data(), static_cast<std::size_t>(size)}};
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr; part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_TIMESTAMPING) {
      scm_timestamping stamps{};
      std::memcpy(&stamps, CMSG_DATA(part), sizeof stamps);
      received.stamp = {nanos_of(stamps.ts[0]), nanos_of(stamps.ts[2])};
    } else if ((part->cmsg_level == SOL_IP && part->cmsg_type == IP_RECVERR) ||
               (part->cmsg_level == SOL_IPV6 && part->cmsg_type == IPV6_RECVERR)) {
      sock_extended_err notice{};
      std::memcpy(&notice, CMSG_DATA(part), sizeof notice);
      if (notice.ee_origin == SO_EE_ORIGIN_TIMESTAMPING) received.departure = notice.ee_data;
    }
  }
  return received;
}

bool control_card(const std::string& interface, unsigned long request, hwtstamp_config& config) {
  const Descriptor fd(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq call{};
  interface.copy(call.ifr_name, IFNAMSIZ - 1);
  call.ifr_data = reinterpret_cast<char*>(&config);
  return ::ioctl(fd.get(), request, &call) == 0;
}

}  // namespace

Nanos wall_nanos() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  return nanos_of(now);
}

Result<Endpoint> Endpoint::resolve(const net::Address& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  const std::string host = address.host == "localhost" ? "127.0.0.1" : address.host;
  if (const int error = ::getaddrinfo(host.c_str(), std::to_string(address.port).c_str(), &hints, &found))
    return fail("cannot find {}: {}", address.host, ::gai_strerror(error));
  Endpoint endpoint{.address = address, .size = found->ai_addrlen};
  std::memcpy(&endpoint.storage, found->ai_addr, found->ai_addrlen);
  ::freeaddrinfo(found);
  return endpoint;
}

Result<StampedSocket> StampedSocket::open(const Endpoint& local) {
  constexpr int kStamps =
      SOF_TIMESTAMPING_SOFTWARE | SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_RX_SOFTWARE |
      SOF_TIMESTAMPING_RAW_HARDWARE | SOF_TIMESTAMPING_TX_HARDWARE | SOF_TIMESTAMPING_RX_HARDWARE |
      SOF_TIMESTAMPING_OPT_TX_SWHW | SOF_TIMESTAMPING_OPT_ID | SOF_TIMESTAMPING_OPT_TSONLY;
  Descriptor fd(::socket(local.storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!fd || !net::set_option(fd.get(), SOL_SOCKET, SO_TIMESTAMPING, kStamps) ||
      ::bind(fd.get(), reinterpret_cast<const sockaddr*>(&local.storage), local.size) != 0)
    return fail("cannot listen on {}: {}", local.address.text(), last_error());
  net::set_receive_buffer(fd.get(), kBufferBytes);
  return StampedSocket(std::move(fd));
}

std::uint16_t StampedSocket::port() const {
  sockaddr_in6 local{};  // Both families keep the port in the same place.
  socklen_t size = sizeof local;
  ::getsockname(fd(), reinterpret_cast<sockaddr*>(&local), &size);
  return ntohs(local.sin6_port);
}

std::uint64_t StampedSocket::overflowed() const {
  std::array<std::uint32_t, SK_MEMINFO_VARS> memory{};
  socklen_t size = sizeof memory;
  ::getsockopt(fd(), SOL_SOCKET, SO_MEMINFO, memory.data(), &size);
  return memory[SK_MEMINFO_DROPS];
}

Result<> StampedSocket::send(std::string_view bytes, const Endpoint& to) const {
  while (::sendto(fd(), bytes.data(), bytes.size(), 0, reinterpret_cast<const sockaddr*>(&to.storage),
                  to.size) < 0) {
    if (errno != EINTR) return fail("cannot send to {}: {}", to.address.text(), last_error());
  }
  return {};
}

void StampedSocket::read_arrivals(const std::function<void(std::string_view, Stamp)>& take) const {
  for (int reads = 0; reads < kMostReadsAtOnce; ++reads) {
    std::optional<Received> received = receive(fd(), 0);
    if (!received) return;
    if (received->stamp.software == 0) received->stamp.software = wall_nanos();
    take(received->bytes, received->stamp);
  }
}

void StampedSocket::read_departures(const std::function<void(std::uint32_t, Stamp)>& take) const {
  while (const std::optional<Received> received = receive(fd(), MSG_ERRQUEUE)) {
    if (received->departure) take(*received->departure, received->stamp);
  }
}

Result<std::unique_ptr<CardStamping>> CardStamping::enable(const std::string& interface) {
  std::unique_ptr<CardStamping> stamping(new CardStamping(interface));
  hwtstamp_config earlier{};
  hwtstamp_config wanted{.tx_type = HWTSTAMP_TX_ON, .rx_filter = HWTSTAMP_FILTER_ALL};
  if (!control_card(interface, SIOCGHWTSTAMP, earlier) || !control_card(interface, SIOCSHWTSTAMP, wanted))
    return fail("{} gives no hardware stamps: {}", interface, last_error());
  stamping->earlier_ = earlier;
  return stamping;
}

CardStamping::~CardStamping() {
  if (earlier_) control_card(interface_, SIOCSHWTSTAMP, *earlier_);
}

}  // namespace weir::probe
