#pragma once

#include "offload/ebpf/kernel.h"
#include "udp/derive.h"
#include "udp/socket.h"

namespace weir::udp {

using States = std::map<std::uint32_t, offload::ActionState>;

// One address: its socket, and its plans, of which the front is in user space or in the kernel.
class Port {
 public:
  // `up` is given what the rules and instances are to have. Passed, Short and Tick have the plan's id in
  // place of an action.
  explicit Port(offload::Emit up);
  Port(Port&&) = delete;

  Result<void> bind();
  // Stages that stay keep their state; new ones take theirs from `stored`, if it is there. A front that is in
  // the kernel must be of the same shape.
  void update(PortPlan plan, std::size_t max_keys, States& stored);
  // Whether the plan can replace this one entry by entry.
  bool has_shape_of(const PortPlan& plan) const;

  // From the socket.
  void take(std::string_view datagram, Timestamp arrival);
  // From the front, wherever that is.
  void take_emitted(offload::Message message);
  // From a switch that has done the front's work.
  void take_from_switch(offload::Message message, Timestamp arrival);
  void flush_tick();
  // For a lane that splits by time.
  Timestamp watermark(const Lane& lane, Timestamp now);

  // Moves the front and its state. The kernel then takes packets once serve() has named addresses.
  Result<void> enter(offload::Kernel& kernel);
  Result<void> install_in_kernel() { return kernel_->install(kernel_port_, *plan_.front); }
  Result<void> serve(const std::set<in_addr_t>& hosts) { return kernel_->serve(kernel_port_, hosts); }
  // It must serve no address, and all that it emitted must have been taken.
  void leave_kernel();
  std::optional<offload::Kernel::PortId> kernel_port() const {
    return kernel_ ? std::optional(kernel_port_) : std::nullopt;
  }

  const PortPlan& plan() const { return plan_; }
  int socket() const { return socket_.get(); }
  offload::Counters counters() const;
  std::uint64_t received_in_kernel() const;
  std::size_t keys_in_user_space() const;
  States take_states();

  std::string refusal;  // Why it has no socket, or why the kernel would not have its front.

 private:
  offload::Emit up_, from_front_, from_behind_;
  PortPlan plan_;
  Descriptor socket_;
  std::optional<offload::Reference> front_;
  std::vector<offload::Reference> behind_;
  offload::Kernel* kernel_ = nullptr;
  offload::Kernel::PortId kernel_port_ = 0;
  offload::Counters earlier_;  // Of fronts that have gone, and of datagrams that met none.
  std::uint64_t earlier_in_kernel_ = 0, injected_ = 0;
};

}  // namespace weir::udp
