#pragma once

#include <atomic>

#include "net/waker.h"
#include "offload/ebpf/hook.h"
#include "offload/settings.h"
#include "udp/instances.h"
#include "udp/port.h"

namespace weir::udp {

// The thread that reads every udp() address and the kernel's ring, runs the plans that are in user space, and
// leaves for the rules what is theirs. Any thread may call it.
class Ingress {
 public:
  // `ready` says, on the thread, that take() has something.
  static Result<std::unique_ptr<Ingress>> start(offload::Settings settings, std::function<void()> ready);
  ~Ingress();

  // An address that cannot be bound is reported, and tried again each second.
  void follow(std::vector<PortPlan> plans, States& stored);
  bool listens_on(const net::Address& address);

  // Passed, Short and Tick have their PortPlan's id in place of an action.
  void take(MessageList& into);
  // Stops reading, and waits for the instances' rows; with `ends_windows`, for those of open time windows
  // too.
  void finish(bool ends_windows);
  // After finish().
  States take_states();

  Result<void> attach(const std::string& interface);
  // False if it was not attached.
  bool detach(const std::string& interface);
  std::vector<std::string> interfaces();
  // As GET /api/v1/offload gives it.
  std::string status();
  // A line for EXPLAIN: where the lane's plan runs, and why.
  std::string place_of(const net::Address& address, std::uint32_t action);
  std::uint64_t received(const net::Address& address);

 private:
  class Lock;
  static constexpr std::size_t kWholeRing = 400'000;  // More records than it holds.
  Ingress(offload::Settings settings, std::function<void()> ready);

  void run();
  Instant do_timed_work(Instant now, bool behind);
  std::size_t read_socket(Port& port);
  bool read_ring(std::size_t most);
  void send_up(const offload::Message& message);
  void hand_over();
  bool is_behind();
  void tick();
  void keep_up(Instant now);

  std::string why_in_user_space(const Port& port) const;
  void move_to_kernel(Port& port);
  void move_to_user_space(Port& port);
  void fall_back(Port& port, const Error& why);
  void find_hops();
  void detach_locked(const std::string& interface);
  std::string describe(const Port& port);

  const offload::Settings settings_;
  std::optional<Endpoint> switch_;
  std::function<void()> ready_;
  net::Waker waker_;

  // The thread holds mutex_ except while it waits, and passes through turnstile_ to let others have it.
  std::mutex mutex_, turnstile_;
  std::atomic<bool> polling_ = false;
  bool stopping_ = false;
  bool changed_ = true;  // What is to be polled.
  std::unique_ptr<offload::Kernel> kernel_;
  std::map<std::string, offload::Hook> hooks_;
  std::string refusal_;  // Of the last attach, while nothing is attached.
  std::map<std::string, Port> ports_;
  std::map<offload::Kernel::PortId, Port*> in_kernel_;
  std::unique_ptr<Instances> instances_;
  std::vector<bool> direct_;  // For each remote host: whether the kernel sends to it.
  Receiver receiver_;
  MessageList found_;
  Timestamp arrival_ = 0;
  std::map<std::uint32_t, Timestamp> watermarks_;  // As they were at the last tick.
  bool has_timers_ = false;
  Instant next_tick_ = 0, next_upkeep_ = 0, next_full_report_ = 0;

  std::mutex inbox_mutex_;
  MessageList inbox_;
  std::thread thread_;
};

class Ingress::Lock {
 public:
  explicit Lock(Ingress& ingress) : turn_(ingress.turnstile_), lock_(ingress.mutex_) {}

 private:
  std::lock_guard<std::mutex> turn_, lock_;
};

}  // namespace weir::udp
