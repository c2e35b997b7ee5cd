#include "udp/ingress.h"

#include <poll.h>

#include "base/log.h"

namespace weir::udp {
namespace {

using offload::Message;
using Kind = Message::Kind;

constexpr Micros kTick = 10 * kMillisecond;
constexpr std::size_t kMaxInboxBytes = std::size_t{8} << 20;
constexpr std::size_t kRingBatch = 1024;

bool splits(const Lane& lane) {
  return lane.source->action && lane.source->action->stage == offload::Action::Stage::Split;
}
bool splits_by_time(const Lane& lane) {
  return splits(lane) && lane.source->window.kind == offload::Window::Kind::Time;
}

}  // namespace

Ingress::Ingress(offload::Settings settings, std::function<void()> ready)
    : settings_(std::move(settings)), ready_(std::move(ready)) {}

Result<std::unique_ptr<Ingress>> Ingress::start(offload::Settings settings, std::function<void()> ready) {
  std::unique_ptr<Ingress> ingress(new Ingress(std::move(settings), std::move(ready)));
  Ingress* self = ingress.get();
  if (!self->settings_.switch_host.empty())
    self->switch_ = WEIR_TRY(Endpoint::of({self->settings_.switch_host}));
  self->instances_ = WEIR_TRY(Instances::open(
      self->settings_.instances, [self](const Message& row) { self->found_.add(row); },
      [self] { self->waker_.wake(); }));
  self->thread_ = std::thread([self] { self->run(); });
  pthread_setname_np(self->thread_.native_handle(), "weir-udp");
  return ingress;
}

Ingress::~Ingress() {
  if (!thread_.joinable()) return;
  {
    const Lock lock(*this);
    stopping_ = true;
  }
  waker_.wake();
  thread_.join();
  instances_->follow({});
}

void Ingress::follow(std::vector<PortPlan> plans, States& stored) {
  const Lock lock(*this);
  const auto goes = [&](const auto& port) {
    return std::ranges::count(plans, port.second.plan().address, &PortPlan::address) == 0;
  };
  for (auto& port : ports_) {
    if (goes(port)) move_to_user_space(port.second);
  }
  // poll() keeps a closed socket's address in use, and the next statement may want it.
  waker_.wake();
  polling_.wait(true);
  std::erase_if(ports_, goes);
  // Instances hear of a stream before its first event.
  std::vector<const Lane*> splitting;
  has_timers_ = false;
  for (const PortPlan& plan : plans) {
    for (const Lane& lane : plan.lanes) {
      if (splits(lane)) splitting.push_back(&lane);
      has_timers_ |= splits_by_time(lane) || lane.source->clock;
    }
  }
  instances_->follow(splitting);

  for (PortPlan& plan : plans) {
    const auto [entry, is_new] =
        ports_.try_emplace(plan.address.text(), [this](const Message& message) { send_up(message); });
    Port& port = entry->second;
    if (!port.has_shape_of(plan)) move_to_user_space(port);
    port.update(std::move(plan), settings_.max_streams, stored);
    if (const Result<void> bound = is_new ? port.bind() : Result<void>{}; !bound) {
      port.refusal = bound.error().message;
      log::error("{}", port.refusal);
    }
    if (!port.kernel_port()) {
      move_to_kernel(port);
    } else if (const Result<void> installed = port.install_in_kernel(); !installed) {
      fall_back(port, installed.error());
    }
  }
  hand_over();
  changed_ = true;
  waker_.wake();
}

bool Ingress::listens_on(const net::Address& address) {
  const Lock lock(*this);
  const auto port = ports_.find(address.text());
  return port != ports_.end() && port->second.socket() >= 0;
}

void Ingress::take(MessageList& into) {
  into.clear();
  const std::lock_guard lock(inbox_mutex_);
  std::swap(into, inbox_);
  if (into.bytes() > kMaxInboxBytes) waker_.wake();
}

void Ingress::send_up(const Message& message) {
  if (message.kind == Kind::Event) return instances_->send(message);
  if (message.kind == Kind::Overflow && monotonic_now() >= next_full_report_) {
    next_full_report_ = monotonic_now() + kMinute;
    log::error(
        "the data path's table is full: it has room for {} keys (max_streams under [offload]); other keys "
        "are left to their rules",
        settings_.max_streams);
  }
  found_.add(message);
}

void Ingress::hand_over() {
  instances_->flush();
  if (found_.empty()) return;
  bool was_empty = false;
  {
    const std::lock_guard lock(inbox_mutex_);
    was_empty = inbox_.empty();
    inbox_.append(found_);
  }
  found_.clear();
  if (was_empty) ready_();
}

// Datagrams then wait in the kernel, which drops and counts those that it has no room for.
bool Ingress::is_behind() {
  if (instances_->is_behind()) return true;
  const std::lock_guard lock(inbox_mutex_);
  return inbox_.bytes() > kMaxInboxBytes;
}

std::size_t Ingress::read_socket(Port& port) {
  const std::span<const Receiver::Datagram> datagrams = receiver_.receive(port.socket());
  arrival_ = wall_now();
  for (const Receiver::Datagram& datagram : datagrams) {
    const bool from_switch = switch_ && datagram.from.same_host(*switch_);
    const std::optional<Message> message =
        from_switch ? offload::parse_message(datagram.bytes) : std::nullopt;
    message ? port.take_from_switch(*message, arrival_) : port.take(datagram.bytes, arrival_);
  }
  return datagrams.size();
}

bool Ingress::read_ring(std::size_t most) {
  const auto take = [this](offload::Kernel::PortId id, const Message& message) {
    if (const auto port = in_kernel_.find(id); port != in_kernel_.end()) port->second->take_emitted(message);
  };
  return kernel_ && kernel_->drain(take, most);
}

// A watermark goes out a tick after it was read, behind the events that were on their way then.
void Ingress::tick() {
  read_ring(kWholeRing);
  std::map<std::uint32_t, Timestamp> watermarks;
  for (auto& [name, port] : ports_) {
    port.flush_tick();
    for (const Lane& lane : port.plan().lanes) {
      if (!splits_by_time(lane) || lane.paused) continue;
      if (const auto earlier = watermarks_.find(lane.action); earlier != watermarks_.end())
        instances_->advance(lane.action, earlier->second);
      watermarks[lane.action] = port.watermark(lane, wall_now());
    }
  }
  watermarks_ = std::move(watermarks);
}

Instant Ingress::do_timed_work(Instant now, bool behind) {
  if (has_timers_ && !behind && now >= next_tick_) {
    next_tick_ = now + kTick;
    tick();
  }
  if (now >= next_upkeep_) {
    next_upkeep_ = now + kSecond;
    keep_up(now);
  }
  if (behind) return now + kMillisecond;
  return has_timers_                        ? std::min(next_tick_, next_upkeep_)
         : ports_.empty() && hooks_.empty() ? kNever
                                            : next_upkeep_;
}

void Ingress::run() {
  enum { kWaker, kInstances, kRing, kFirstPort };
  std::vector<pollfd> watched;
  std::vector<Port*> ports;
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const Instant now = monotonic_now();
    const bool behind = is_behind();
    const Instant due = do_timed_work(now, behind);
    hand_over();
    if (std::exchange(changed_, false)) {
      watched = {{waker_.fd(), POLLIN, 0},
                 {instances_->socket(), POLLIN, 0},
                 {kernel_ ? kernel_->ring() : -1, POLLIN, 0}};
      ports.clear();
      for (auto& [name, port] : ports_) {
        watched.push_back({port.socket(), POLLIN, 0});
        ports.push_back(&port);
      }
    }
    polling_ = true;
    lock.unlock();
    const std::size_t count = behind ? std::size_t{kRing} : watched.size();
    poll(watched.data(), count, net::poll_timeout_ms(due));
    polling_ = false;
    polling_.notify_all();
    {
      const std::lock_guard turn(turnstile_);
      lock.lock();
    }

    if (watched[kWaker].revents != 0) waker_.clear();
    if (watched[kWaker].revents != 0 || watched[kInstances].revents != 0)
      instances_->collect(receiver_, monotonic_now());
    if (changed_ || behind) continue;
    for (std::size_t i = 0; i < ports.size(); ++i) {
      if (watched[kFirstPort + i].revents != 0) read_socket(*ports[i]);
    }
    read_ring(kRingBatch);
  }
}

void Ingress::finish(bool ends_windows) {
  constexpr Micros kPatience = 5 * kSecond;
  constexpr int kMostBatches = 1024;
  {
    const Lock lock(*this);
    stopping_ = true;
  }
  waker_.wake();
  thread_.join();
  for (auto& [name, port] : ports_) {
    move_to_user_space(port);
    for (int batches = 0; batches < kMostBatches && read_socket(port) > 0;) ++batches;
    port.flush_tick();
    for (const Lane& lane : port.plan().lanes) {
      if (splits_by_time(lane) && !lane.paused)
        instances_->advance(lane.action, ends_windows ? kNever / 2 : port.watermark(lane, wall_now()));
    }
  }
  hand_over();
  const Instant deadline = monotonic_now() + kPatience;
  for (bool idle = false; !idle && monotonic_now() < deadline;) {
    idle = instances_->is_idle();
    pollfd watched{instances_->socket(), POLLIN, 0};
    idle &= poll(&watched, 1, 1) == 0;
    instances_->collect(receiver_, monotonic_now());
  }
  instances_->give_up_waiting();
  instances_->follow({});
  hand_over();
}

States Ingress::take_states() {
  States states;
  for (auto& [name, port] : ports_) {
    states.merge(port.take_states());
    for (const Lane& lane : port.plan().lanes) {
      if (splits(lane))
        states.erase(lane.action);  // Its instances' windows are gone, so it starts again too.
    }
  }
  return states;
}

}  // namespace weir::udp
