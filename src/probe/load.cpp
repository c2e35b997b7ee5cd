#include "probe/load.h"

#include <poll.h>
#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <thread>

#include "probe/stamped_socket.h"

namespace weir::probe {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Packets are stamped on arrival, so reading them can wait; this many fit in the smallest usual buffer.
constexpr std::uint32_t kPacketsBetweenReads = 32;
constexpr auto kLongestSleep = 5ms;
// The kernel turns stamping on in the background.
constexpr auto kSettlingTime = 20ms;

net::Address reachable(net::Address address) {
  if (address.host == "0.0.0.0") address.host = "127.0.0.1";
  if (address.host == "::") address.host = "::1";
  return address;
}

class Run {
 public:
  Run(const Load& load, Packets packets)
      : load_(load), packets_(std::move(packets)), tally_(std::max<std::size_t>(load.listen.size(), 1)) {
    std::random_device random;
    packets_.start_run(std::uint64_t{random()} << 32 | random());
  }

  Result<> open() {
    for (const net::Address& address : load_.listen) WEIR_TRY(add_socket(address));
    const net::Address own = load_.listen.empty()
                                 ? net::Address{"127.0.0.1"}
                                 : net::Address{reachable(load_.listen[0]).host, sockets_[0].port()};
    to_ = WEIR_TRY(Endpoint::resolve(load_.to.value_or(own)));
    WEIR_TRY(add_socket({to_.storage.ss_family == AF_INET6 ? "::" : "0.0.0.0"}));
    if (!load_.to && load_.listen.empty()) to_ = WEIR_TRY(Endpoint::resolve({own.host, sender().port()}));
    return {};
  }

  Result<Outcome> run(const std::function<bool()>& stop) {
    ::prctl(PR_SET_TIMERSLACK, 1);
    const Clock::time_point start = Clock::now() + kSettlingTime;
    Clock::duration most_behind{};
    for (std::uint32_t sequence = 0; sequence < load_.count; ++sequence) {
      const std::uint32_t first = sequence - sequence % load_.burst;
      const auto due = start + std::chrono::nanoseconds(std::llround(first * 1e9 / load_.per_second));
      if (sequence % kPacketsBetweenReads == 0) read();
      if (!wait_until(due, stop)) break;
      most_behind = std::max(most_behind, Clock::now() - due);
      const Nanos now = wall_nanos();
      tally_.sent(now);
      WEIR_TRY(sender().send(packets_.packet(sequence, now / 1000), to_));
    }
    const Clock::time_point end = Clock::now();
    wait_until(end + std::chrono::microseconds(load_.wait), stop);
    read();
    Outcome outcome = tally_.finish();
    outcome.sending_time = std::chrono::nanoseconds(end - start).count();
    outcome.most_behind = std::chrono::nanoseconds(most_behind).count();
    for (const StampedSocket& socket : sockets_) outcome.overflowed += socket.overflowed();
    return outcome;
  }

 private:
  const StampedSocket& sender() const { return sockets_.back(); }

  Result<> add_socket(const net::Address& address) {
    const Endpoint local = WEIR_TRY(Endpoint::resolve(address));
    sockets_.push_back(WEIR_TRY(StampedSocket::open(local)));
    polled_.push_back({sockets_.back().fd(), POLLIN});
    return {};
  }

  bool wait_until(Clock::time_point time, const std::function<bool()>& stop) {
    while (!stop() && time - Clock::now() > kLongestSleep) {
      read();
      std::this_thread::sleep_for(kLongestSleep / 2);
    }
    if (stop()) return false;
    std::this_thread::sleep_until(time);
    return true;
  }

  void read() {
    sender().read_departures([&](std::uint32_t sequence, Stamp stamp) { tally_.left(sequence, stamp); });
    if (::poll(polled_.data(), polled_.size(), 0) <= 0) return;
    for (std::size_t i = 0; i < std::max<std::size_t>(load_.listen.size(), 1); ++i) {
      if ((polled_[i].revents & POLLIN) == 0) continue;
      sockets_[i].read_arrivals([&](std::string_view bytes, Stamp stamp) {
        tally_.arrived(i, packets_.sequence_in(bytes), stamp);
      });
    }
  }

  const Load& load_;
  Packets packets_;
  Tally tally_;
  std::vector<StampedSocket> sockets_;  // The listeners, then the sender.
  std::vector<pollfd> polled_;
  Endpoint to_;
};

}  // namespace

Result<Outcome> run_load(const Load& load, Packets packets, const std::function<bool()>& stop) {
  Run run(load, std::move(packets));
  WEIR_TRY(run.open());
  return run.run(stop);
}

}  // namespace weir::probe
