#include "net/event_loop.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>

#include "base/check.h"
#include "base/time_slice.h"
#include "broker/hub.h"
#include "broker/transport.h"
#include "net/unsent_limit.h"

namespace weir::net {
namespace {

constexpr std::size_t kReadBytes = 128 << 10;
constexpr std::size_t kSlabBytes = 4 * kReadBytes;
constexpr std::size_t kMaxEvents = 256;

// Closing a socket with unread input resets it, which can cost the peer the reason that it was sent.
constexpr Micros kLingerTime = 2 * kSecond;
constexpr std::size_t kMaxLingering = 64;

}  // namespace

// The Client part is for use under the broker's lock. The rest is this thread's alone.
struct EventLoop::Connection : broker::Client {
  explicit Connection(Accepted accepted)
      : socket(std::move(accepted.socket)), needs_name(accepted.name_from_certificate) {
    address = std::move(accepted.address);
  }

  BrokerSocket socket;
  std::uint64_t key = 0;
  std::unique_ptr<std::string> ending;  // Why no more input will come.
  std::size_t consumed = 0;
  std::uint64_t given = 0;  // Bytes from the outbox to the socket, in all.
  Fifo<broker::Receipt> unwritten;
  std::uint32_t watched = EPOLLIN;
  bool needs_name;
  bool listed = false;
  bool has_input = false;
  bool wrote = false;    // The broker should hear how writing went.
  bool stalled = false;  // The broker has paused it.
  bool reset = false;
  bool lingers = false;
  bool sends_promptly = false;
};

// The deliveries that sockets have taken in this turn.
struct EventLoop::Tally {
  std::vector<broker::Hub::Written> written;
};

EventLoop::EventLoop(broker::Hub& hub, std::size_t shard)
    : hub_(hub),
      shard_(shard),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      slab_(std::make_unique_for_overwrite<char[]>(kSlabBytes)),
      tally_(std::make_unique<Tally>()) {
  epoll_event event{EPOLLIN, {nullptr}};
  WEIR_CHECK(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, waker_.fd(), &event) == 0);
  thread_ = std::thread(&EventLoop::run, this);
}

EventLoop::~EventLoop() { stop(); }

void EventLoop::stop() {
  stopping_ = true;
  wake();
  if (thread_.joinable()) thread_.join();
}

void EventLoop::adopt(Accepted accepted) {
  ++load_;
  const std::lock_guard lock(inbox_mutex_);
  inbox_.push_back(std::move(accepted));
  wake();
}

Micros EventLoop::cpu_time() {
  clockid_t clock{};
  timespec used{};
  pthread_getcpuclockid(thread_.native_handle(), &clock);
  clock_gettime(clock, &used);
  return used.tv_sec * kSecond + used.tv_nsec / 1000;
}

void EventLoop::run() {
  pthread_setname_np(pthread_self(), "weir-loop");
  while (!stopping_) {
    poll();
    exchange();
    end_lingering();
  }
  {
    const broker::Hub::Turn turn(hub_);
    for (const auto& [key, connection] : connections_) {
      broker::close(turn.state(), *connection, mqtt::Reason::kShuttingDown, {});
    }
  }
  exchange();
}

void EventLoop::poll() {
  const int timeout = !listed_.empty()     ? 0
                      : lingering_.empty() ? -1
                                           : poll_timeout_ms(lingering_.front().first);
  std::array<epoll_event, kMaxEvents> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), timeout);
  slab_used_ = 0;
  for (int i = 0; i < count; ++i) {
    // Starting further on each time shares out a slab that cannot hold everything.
    const epoll_event& event = events[(i + first_event_) % count];
    if (event.data.ptr == nullptr) {
      take_new_connections();
    } else {
      on_event(*static_cast<Connection*>(event.data.ptr), event.events);
    }
  }
  if (slab_used_ > kSlabBytes - kReadBytes) first_event_ += kSlabBytes / kReadBytes - 1;
}

void EventLoop::take_new_connections() {
  waker_.clear();
  const std::lock_guard lock(inbox_mutex_);
  for (Accepted& accepted : inbox_) {
    Connection& connection = *(connections_[++next_key_] = std::make_unique<Connection>(std::move(accepted)));
    connection.key = next_key_;
    connection.shard = shard_;
    epoll_event event{EPOLLIN, {&connection}};
    if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, connection.socket.fd(), &event) != 0) {
      connection.ending = std::make_unique<std::string>("the system cannot watch another socket");
    }
    enlist(connection);
  }
  inbox_.clear();
}

void EventLoop::on_event(Connection& connection, std::uint32_t events) {
  if (connection.lingers) return linger(connection, events);
  if ((events & EPOLLOUT) != 0 && flush(connection)) {
    connection.wrote = true;
    enlist(connection);
  }
  if ((events & ~EPOLLOUT) == 0 || connection.has_input || slab_used_ > kSlabBytes - kReadBytes) return;
  // A stalled connection is not watched for input, so nothing else would be reported.
  connection.reset = connection.stalled;
  const Result<std::size_t> size = connection.reset
                                       ? fail("it closed the connection")
                                       : connection.socket.read({&slab_[slab_used_], kReadBytes});
  if (!size) connection.ending = std::make_unique<std::string>(size.error().message);
  slab_used_ += size.value_or(0);
  connection.has_input = true;
  enlist(connection);
}

void EventLoop::enlist(Connection& connection) {
  if (!std::exchange(connection.listed, true)) listed_.push_back(&connection);
}

void EventLoop::exchange() {
  {
    const broker::Hub::Turn turn(hub_);
    broker::State& state = turn.state();
    for (Connection* connection : listed_) offer(state, *connection);
    for (broker::Client* client : state.attention[shard_]) collect(state, static_cast<Connection&>(*client));
    state.attention[shard_].clear();
    if (state.channels.all().size() > 1 && !std::exchange(wakes_promptly_, true))
      ask_for_time_slice(kEventLoopTimeSlice);
  }
  for (Connection* connection : listed_) {
    connection->listed = false;
    connection->socket.consume(std::exchange(connection->consumed, 0));
    watch(*connection);
  }
  listed_.clear();
  for (Output& output : outputs_) write(output);
  outputs_.clear();
  if (!tally_->written.empty()) hub_.count_written(tally_->written);
  tally_->written.clear();
}

void EventLoop::offer(broker::State& state, Connection& connection) {
  if (connection.id == 0) broker::admit(state, connection);
  const BrokerSocket& socket = connection.socket;
  if (connection.needs_name && !socket.input().empty()) {
    connection.needs_name = false;
    if (auto name = socket.layer()->peer_name()) {
      connection.certified_user = std::make_unique<std::string>(std::move(*name));
    } else {
      broker::close(state, connection, std::nullopt, "its certificate has no usable common name");
    }
  }
  if (std::exchange(connection.wrote, false)) {
    socket.has_unsent() ? broker::on_blocked(state, connection, true) : broker::on_drained(state, connection);
  }
  if (connection.has_input) {
    const broker::Received received = broker::receive(state, connection, socket.input());
    connection.consumed = received.bytes;
    connection.has_input = received.yielded;
    connection.stalled = connection.pause != broker::Client::Pause::kNone;
    if (received.yielded) state.notice(connection);
  }
  // A goodbye that came with the last packets waits until they have been taken.
  const bool input_remains = connection.has_input || (connection.stalled && !connection.reset);
  if (connection.ending && !input_remains) broker::close(state, connection, std::nullopt, *connection.ending);
}

void EventLoop::collect(broker::State& state, Connection& connection) {
  connection.noticed = false;
  if (!connection.sends_promptly && broker::expects_urgent_messages(connection)) {
    connection.sends_promptly = true;
    limit_unsent(connection.socket.fd(), broker::kShortOutputBytes);
  }
  const bool closed = connection.stage == broker::Client::Stage::kClosed;
  const bool blocked = connection.socket.has_unsent() && !closed;
  if (blocked) broker::on_blocked(state, connection, false);
  if ((connection.stalled || connection.has_retry_due()) &&
      connection.pause == broker::Client::Pause::kNone && !closed) {
    connection.stalled = false;
    connection.has_input = true;
  }
  outputs_.push_back({&connection, blocked ? broker::Buffer() : connection.outbox.take(&connection.unwritten),
                      closed, !blocked && broker::awaits_drain(connection)});
}

void EventLoop::write(Output& output) {
  Connection& connection = *output.connection;
  const bool has_bytes = !output.bytes.empty();
  connection.given += output.bytes.size();
  if (has_bytes) {
    connection.socket.write(std::move(output.bytes));
    flush(connection);
  }
  if (output.closed) {
    connection.socket.say_goodbye();
    connection.lingers = true;
    connection.stalled = false;
    lingering_.push({monotonic_now() + kLingerTime, connection.key});
    return linger(connection, EPOLLOUT);
  }
  connection.wrote = has_bytes && (connection.socket.has_unsent() || output.awaits_drain);
  if (connection.wrote || connection.has_input) enlist(connection);
  watch(connection);
}

// What TLS or WebSocket adds counts as unsent too, so behind those a delivery is counted late rather than
// early.
bool EventLoop::flush(Connection& connection) {
  if (!connection.socket.flush()) return false;
  Fifo<broker::Receipt>& unwritten = connection.unwritten;
  const Timestamp now = unwritten.empty() ? 0 : wall_now();
  while (!unwritten.empty() && unwritten.front().end + connection.socket.unsent_bytes() <= connection.given) {
    const broker::Receipt receipt = unwritten.pop();
    tally_->written.push_back({now - receipt.arrival, receipt.count, receipt.channel});
  }
  return true;
}

void EventLoop::linger(Connection& connection, std::uint32_t events) {
  BrokerSocket& socket = connection.socket;
  if ((events & EPOLLOUT) != 0) {
    socket.flush();
    if (!socket.has_unsent()) shutdown(socket.fd(), SHUT_WR);
  }
  std::array<char, 16384> ignored;
  if (!socket.discard(ignored)) return destroy(connection.key);
  watch(connection);
}

void EventLoop::end_lingering() {
  while (!lingering_.empty() &&
         (lingering_.size() > kMaxLingering || lingering_.front().first <= monotonic_now())) {
    destroy(lingering_.pop().second);
  }
}

void EventLoop::watch(Connection& connection) {
  const std::uint32_t wanted =
      (connection.stalled ? 0U : EPOLLIN) | (connection.socket.has_unsent() ? EPOLLOUT : 0U);
  if (std::exchange(connection.watched, wanted) == wanted) return;
  epoll_event event{wanted, {&connection}};
  epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, connection.socket.fd(), &event);
}

void EventLoop::destroy(std::uint64_t key) {
  const auto found = connections_.find(key);
  if (found == connections_.end()) return;
  // Closing is not enough if a child process has the descriptor for a moment.
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, found->second->socket.fd(), nullptr);
  connections_.erase(found);
  --load_;
}

}  // namespace weir::net
