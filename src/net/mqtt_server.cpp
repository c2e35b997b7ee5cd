#include "net/mqtt_server.h"

#include <poll.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "base/log.h"
#include "broker/hub.h"
#include "net/listening.h"

namespace weir::net {
namespace {

// Passing a message between threads costs a wake-up, so a loop is filled before the next one is used.
constexpr std::size_t kConnectionsBeforeNextLoop = 256;
constexpr Micros kLoadSampleTime = 100 * kMillisecond;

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
    Descriptor socket = WEIR_TRY(listen_on(options.address, "MQTT"));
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
