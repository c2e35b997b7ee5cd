#include "net/mqtt_server.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "base/log.h"
#include "broker/hub.h"

namespace weir::net {
namespace {

// Passing a message between threads costs a wake-up, so a loop is filled before the next one is used.
constexpr std::size_t kConnectionsBeforeNextLoop = 256;
constexpr Micros kLoadSampleTime = 100 * kMillisecond;

Address address_of(const sockaddr_storage& storage, socklen_t size) {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(reinterpret_cast<const sockaddr*>(&storage), size, host.data(), host.size(), nullptr, 0,
              NI_NUMERICHOST);
  // The port is at the same place in both families.
  return {host.data(), ntohs(reinterpret_cast<const sockaddr_in*>(&storage)->sin_port)};
}

void enable(const Descriptor& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

// Puts the real port into `address`.
Result<Descriptor> listen_on(Address& address) {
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
    return fail("cannot listen for MQTT on {}: {}", address.text(), why);
  }
  sockaddr_storage bound{};
  socklen_t size = sizeof bound;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size);
  address.port = address_of(bound, size).port;
  return socket;
}

std::unique_ptr<Layer> make_layer(const ListenerOptions& options) {
  if (!options.tls) return options.websocket ? make_websocket_layer() : nullptr;
  auto tls = make_tls_layer(options.tls);
  return options.websocket ? stack_layers(std::move(tls), make_websocket_layer()) : std::move(tls);
}

}  // namespace

Result<std::unique_ptr<MqttServer>> MqttServer::open(broker::Hub& hub, std::size_t loops,
                                                     std::vector<ListenerOptions> listeners) {
  std::unique_ptr<MqttServer> server(new MqttServer(hub));
  for (ListenerOptions& options : listeners) {
    Descriptor socket = WEIR_TRY(listen_on(options.address));
    server->listeners_.push_back({std::move(options), std::move(socket)});
  }
  for (std::size_t shard = 0; shard < loops; ++shard)
    server->loops_.push_back({std::make_unique<EventLoop>(hub, shard)});
  return server;
}

MqttServer::~MqttServer() {
  stopping_ = true;
  waker_.wake();
  if (acceptor_.joinable()) acceptor_.join();
  // One that is stopping may still wake another.
  for (const Loop& each : loops_) each.loop->stop();
}

void MqttServer::start() {
  hub_.start([this](std::size_t shard) { loops_[shard].loop->wake(); });
  acceptor_ = std::thread(&MqttServer::run, this);
}

void MqttServer::replace_tls(std::size_t listener, TlsContext tls) {
  const std::lock_guard lock(tls_mutex_);
  listeners_.at(listener).options.tls = std::move(tls);
}

void MqttServer::run() {
  pthread_setname_np(pthread_self(), "weir-accept");
  std::vector<pollfd> watched;
  for (const Listener& listener : listeners_) watched.push_back({listener.socket.get(), POLLIN, 0});
  watched.push_back({waker_.fd(), POLLIN, 0});
  while (!stopping_) {
    if (poll(watched.data(), watched.size(), -1) <= 0) continue;
    for (std::size_t i = 0; i < listeners_.size(); ++i) {
      if (watched[i].revents != 0) accept_one(listeners_[i]);
    }
  }
}

void MqttServer::accept_one(const Listener& listener) {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  Descriptor socket(accept4(listener.socket.get(), reinterpret_cast<sockaddr*>(&peer), &size,
                            SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (socket) {
    const std::lock_guard lock(tls_mutex_);
    choose_loop().adopt({{std::move(socket), make_layer(listener.options)},
                         address_of(peer, size).text(),
                         listener.options.name_from_certificate});
  } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
    log::error("cannot accept a connection: {}", std::generic_category().message(errno));
    waker_.wait_until(monotonic_now() + 100 * kMillisecond);
  }
}

EventLoop& MqttServer::choose_loop() {
  const Instant now = monotonic_now();
  for (Loop& each : loops_) {
    if (now - each.sampled >= kLoadSampleTime) {
      const Micros cpu_time = each.loop->cpu_time();
      each.busy =
          2 * (cpu_time - std::exchange(each.cpu_time, cpu_time)) > now - std::exchange(each.sampled, now);
    }
    if (!each.busy && each.loop->connections() < kConnectionsBeforeNextLoop) return *each.loop;
  }
  return *std::ranges::min_element(loops_, {}, [](const Loop& each) {
            return each.loop->connections();
          })->loop;
}

}  // namespace weir::net
