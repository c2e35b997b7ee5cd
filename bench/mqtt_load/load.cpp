#include "load.h"

#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "mqtt/topic.h"

namespace weir::load {
namespace {

constexpr Nanos kLongestSleep = 1'000'000;

std::string expand(std::string pattern, std::int64_t index) {
  if (const std::size_t at = pattern.find("%d"); at != std::string::npos)
    pattern.replace(at, 2, std::to_string(index));
  return pattern;
}

}  // namespace

Load::Load(const Flags& flags, Totals& totals) : flags_(flags), totals_(totals), epoll_(epoll_create1(0)) {
  const std::string prefix = fmt::format("ml{}", getpid());
  for (std::int64_t i = 0; i < flags.idle; ++i)
    watch(idle_.emplace_back(flags, totals, expand(prefix + "i%d", i)));
  connect_subscribers(flags.session.empty() ? prefix : flags.session);
  connect_publishers(prefix);
}

void Load::connect_subscribers(const std::string& prefix) {
  const bool throttled = flags_.read_rate > 0;
  for (std::int64_t i = 0; i < flags_.subs; ++i) {
    Connection& subscriber = subscribers_.emplace_back(flags_, totals_, expand(prefix + "s%d", i),
                                                       !flags_.session.empty(), throttled ? 65536 : 0);
    subscriber.subscribe(expand(flags_.filter, i));
    if (flags_.urgent_hz > 0) subscriber.subscribe(kUrgentTopic);
    if (!throttled) watch(subscriber);
  }
}

void Load::connect_publishers(const std::string& prefix) {
  for (std::int64_t i = 0; i < flags_.pubs + (flags_.urgent_hz > 0 ? 1 : 0); ++i) {
    const bool urgent = i == flags_.pubs;
    const std::string topic = urgent ? std::string(kUrgentTopic) : expand(flags_.topic, i);
    std::int64_t fan_out = 0;
    for (std::int64_t s = 0; s < flags_.subs; ++s)
      fan_out += urgent || mqtt::matches(expand(flags_.filter, s), topic) ? 1 : 0;
    max_fan_out_ = std::max(max_fan_out_, fan_out);
    Connection& publisher = publishers_.emplace_back(flags_, totals_, expand(prefix + "p%d", i));
    publisher.prepare_publisher(topic, static_cast<std::uint32_t>(i), fan_out);
    watch(publisher);
  }
}

void Load::watch(Connection& connection) {
  epoll_event event{EPOLLIN, {&connection}};
  epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, connection.fd(), &event);
}

void Load::run(Nanos start) {
  Tally& bulk = totals_.bulk;
  Tally& urgent = totals_.urgent;
  const auto rate = static_cast<double>(flags_.rate);
  totals_.last_progress = start;
  for (Nanos now = start; now - start < flags_.timeout * kNanosPerSecond &&
                          now - totals_.last_progress < flags_.quiet * kNanosPerSecond;
       now = read_clock()) {
    const double elapsed = static_cast<double>(now - start) / kNanosPerSecond;
    const std::int64_t due =
        rate > 0 ? std::min<std::int64_t>(flags_.count, elapsed * rate + 1) : flags_.count;
    const std::int64_t sent_before = bulk.sent;
    publish_bulk(due, now);
    const bool all_sent = bulk.sent == flags_.pubs * flags_.count;
    if (!all_sent && urgent.sent < elapsed * flags_.urgent_hz && publishers_.back().can_publish()) {
      publishers_.back().publish(urgent, now);
    }
    const bool settled = exchange(elapsed);
    if (all_sent && settled && bulk.delivered >= bulk.owed && urgent.delivered >= urgent.owed) return;
    const bool paced = rate > 0 && !all_sent;
    wait(rate > 0 || bulk.sent == sent_before,
         paced ? std::clamp<Nanos>((due / rate - elapsed) * kNanosPerSecond, 1000, kLongestSleep)
               : kLongestSleep);
  }
}

// Who goes first rotates, so that all share the window.
void Load::publish_bulk(std::int64_t due, Nanos now) {
  Tally& bulk = totals_.bulk;
  const std::int64_t sent_before = bulk.sent;
  const auto window_is_open = [&] {
    return flags_.window == 0 || bulk.owed - bulk.delivered < flags_.window * max_fan_out_;
  };
  for (std::int64_t i = 0; i < flags_.pubs; ++i) {
    Connection& publisher = publishers_[(i + turn_) % flags_.pubs];
    while (publisher.sent() < due && publisher.can_publish() && window_is_open())
      publisher.publish(bulk, now);
  }
  if (bulk.sent > sent_before) ++turn_;
}

// Returns whether the publishers have nothing unwritten or unacknowledged.
bool Load::exchange(double elapsed) {
  for (Connection& publisher : publishers_) publisher.flush();
  for (Connection& subscriber : subscribers_) {
    if (flags_.read_rate > 0)
      subscriber.receive(static_cast<std::int64_t>(elapsed * flags_.read_rate) - subscriber.bytes_read());
    subscriber.flush();
  }
  return std::ranges::all_of(publishers_, &Connection::is_settled);
}

void Load::wait(bool may_sleep, Nanos longest) {
  std::array<epoll_event, 256> events;
  int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  if (count == 0 && may_sleep) {
    pollfd readable{epoll_.get(), POLLIN, 0};
    const timespec limit{0, longest};
    if (ppoll(&readable, 1, &limit, nullptr) > 0)
      count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  }
  for (int i = 0; i < count; ++i) static_cast<Connection*>(events[i].data.ptr)->receive();
}

}  // namespace weir::load
