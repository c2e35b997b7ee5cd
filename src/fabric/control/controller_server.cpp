#include "fabric/control/controller_server.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/log.h"
#include "net/listening.h"
#include "net/waker.h"

namespace weir::fabric {
namespace {

constexpr std::size_t kMaxUnsentBytes = 256 << 20;

}  // namespace

Result<std::unique_ptr<ControllerServer>> ControllerServer::open(const Settings& settings,
                                                                 const std::string& key,
                                                                 net::TlsContext tls) {
  std::unique_ptr<ControllerServer> server(new ControllerServer(settings, key));
  server->address_ = settings.listen;
  server->tls_ = std::move(tls);
  server->listener_ = WEIR_TRY(net::listen_on(server->address_, "OpenFlow"));
  return server;
}

std::string ControllerServer::status() {
  const std::lock_guard lock(mutex_);
  return controller_.status();
}

void ControllerServer::run(int stop_fd) {
  for (Instant deadline = kLongAgo;;) {
    std::vector<pollfd> watched{{stop_fd, POLLIN},
                                {monotonic_now() < accept_after_ ? -1 : listener_.get(), POLLIN}};
    for (const auto& [id, connection] : connections_)
      watched.push_back({connection.socket.fd(),
                         static_cast<short>(POLLIN | (connection.socket.has_unsent() ? POLLOUT : 0))});
    poll(watched.data(), watched.size(), net::poll_timeout_ms(deadline));
    if (watched[0].revents != 0) return;
    const std::lock_guard lock(mutex_);
    std::size_t next = 2;
    for (auto& [id, connection] : connections_)
      if ((watched[next++].revents & ~POLLOUT) != 0) read(id, connection);
    if (watched[1].revents != 0) accept_one();
    do {
      deadline = controller_.advance(monotonic_now());
    } while (write_and_close());
  }
}

void ControllerServer::accept_one() {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  Descriptor socket(
      accept4(listener_.get(), reinterpret_cast<sockaddr*>(&peer), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) {
    if (errno != EAGAIN && errno != ECONNABORTED) accept_after_ = monotonic_now() + kSecond;
    return;
  }
  std::string address = net::address_of(peer, size).text();
  if (connections_.size() == kMaxConnections)
    return log::warning("refused the connection from {}: there are {} already", address, kMaxConnections);
  connections_.emplace(++last_id_, Connection{{std::move(socket), tls_ ? net::make_tls_layer(tls_) : nullptr},
                                              std::move(address)});
  controller_.connect(last_id_);
}

void ControllerServer::read(Controller::ConnectionId id, Connection& connection) {
  std::array<char, 65536> room;
  const Result<std::size_t> got = connection.socket.read(room);
  if (!got) connection.ending = got.error().message;
  const std::string_view input = connection.socket.input();
  connection.heard |= !input.empty();
  controller_.receive(id, input, monotonic_now());
  connection.socket.consume(input.size());
}

// Returns whether any connection was closed.
bool ControllerServer::write_and_close() {
  const std::size_t before = connections_.size();
  for (auto at = connections_.begin(); at != connections_.end();) {
    auto& [id, connection] = *at;
    // TLS can send nothing before its handshake, which the switch's own HELLO shows to be over.
    if (const std::string output = connection.heard || !tls_ ? controller_.take_output(id) : "";
        !output.empty()) {
      broker::Buffer bytes;
      bytes.append(output);
      connection.socket.write(std::move(bytes));
      connection.unsent_bytes += output.size();
    }
    connection.socket.flush();
    if (!connection.socket.has_unsent()) connection.unsent_bytes = 0;
    if (connection.unsent_bytes > kMaxUnsentBytes) connection.ending = "it has stopped reading";
    if (controller_.fault(id)) connection.ending = controller_.fault(id);
    if (!connection.ending) {
      ++at;
      continue;
    }
    log::warning("closed the OpenFlow connection from {}: {}", connection.address, *connection.ending);
    controller_.disconnect(id, monotonic_now());
    at = connections_.erase(at);
  }
  return connections_.size() != before;
}

}  // namespace weir::fabric
