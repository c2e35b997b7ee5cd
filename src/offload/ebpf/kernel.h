#pragma once

#include <netinet/in.h>

#include <memory>
#include <set>
#include <span>

#include "offload/ebpf/next_hop.h"
#include "offload/reference.h"

namespace weir::offload {

// The eBPF back end: the loaded program, and a plan in each of its ports. For one thread at a time.
class Kernel {
 public:
  using PortId = std::uint32_t;
  using EmitFrom = std::function<void(PortId, const Message&)>;
  struct Usage {
    std::uint64_t streams = 0;  // With a definition of their own.
    std::uint64_t keys = 0;     // With state.
    std::uint64_t bytes = 0;    // Of all the maps.
  };

  // `max_streams` is the size of the table of streams, and of each table of keys.
  static Result<std::unique_ptr<Kernel>> load(std::size_t max_streams = kDefaultMaxStreams);
  ~Kernel();

  // What a Hook attaches.
  int gate() const { return gate_; }

  Result<PortId> open_port();
  void close_port(PortId port);
  // Changes only what differs, while packets flow. On failure the port is fit only to have its state taken,
  // and to be closed.
  Result<void> install(PortId port, const Plan& plan);
  // From now on it takes the packets for just these addresses and the plan's port.
  Result<void> serve(PortId port, const std::set<in_addr_t>& hosts);
  // Events for an instance without a hop come up like any other message.
  void set_hop(std::size_t instance, const std::optional<NextHop>& hop);
  // Arrival times are on the wall clock, which the kernel's program cannot read. Call it now and then.
  void follow_wall_clock();

  // Runs the program on a datagram that did not pass through it. All that it emits comes up.
  void inject(PortId port, std::string_view datagram, Timestamp arrival);
  void flush_tick(PortId port);
  // Readable when drain() has something.
  int ring() const;
  // Stops after `most` records, and returns whether it did.
  bool drain(const EmitFrom& emit, std::size_t most = SIZE_MAX);

  Counters counters(PortId port) const;
  Usage usage() const;
  ClockState clock(PortId port) const;
  void set_clock(PortId port, const ClockState& state);
  // These two are for a port that serves no address.
  std::map<std::uint32_t, ActionState> state(PortId port) const;
  Result<void> put_state(PortId port, std::uint32_t action, const ActionState& state);

 private:
  struct Parts;
  Kernel();
  Result<void> put_action(std::uint32_t id, const Action& action);
  void erase_actions(const std::map<std::uint32_t, Action>& gone);
  void run(int request, PortId port, std::string_view datagram, Timestamp arrival);

  std::unique_ptr<Parts> parts_;
  int gate_ = -1;
};

}  // namespace weir::offload
