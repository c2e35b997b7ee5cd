#include "udp/port.h"

namespace weir::udp {
namespace {

using offload::Message;
using Kind = Message::Kind;

// Without what the front has counted already.
offload::Counters of_stage(offload::Counters counters) {
  counters.received = counters.too_short = counters.oversized = counters.dropped = 0;
  return counters;
}

}  // namespace

Port::Port(offload::Emit up)
    : up_(std::move(up)),
      from_front_([this](const Message& message) { take_emitted(message); }),
      from_behind_([this](const Message& message) {
        if (message.kind != Kind::Short && message.kind != Kind::Tick) up_(message);
      }) {}

Result<void> Port::bind() {
  socket_ = WEIR_TRY(bind_socket(plan_.address));
  return {};
}

bool Port::has_shape_of(const PortPlan& plan) const {
  if (!plan.front || !plan_.front) return false;
  const offload::Plan &old = *plan_.front, &next = *plan.front;
  const auto moves = [](const offload::Plan& front, const std::vector<offload::Plan>& behind) {
    return std::ranges::any_of(behind, [&](const offload::Plan& each) {
      return front.actions.contains(each.actions.begin()->first);
    });
  };
  // An action tests its own value of the selector too, so a selector may come or go.
  return old.datagram_bytes == next.datagram_bytes &&
         (old.selector == next.selector || !old.selector || !next.selector) && !moves(old, plan.behind) &&
         !moves(next, plan_.behind);
}

States Port::take_states() {
  States states;
  const auto take_from = [&](offload::Reference& reference) {
    for (const auto& [id, action] : reference.plan().actions) {
      if (offload::ActionState state = reference.take_state(id); !state.empty())
        states[id] = std::move(state);
    }
  };
  if (front_) take_from(*front_);
  std::ranges::for_each(behind_, take_from);
  return states;
}

void Port::update(PortPlan plan, std::size_t max_keys, States& stored) {
  flush_tick();
  States states = take_states();
  std::vector<std::pair<offload::Clock, offload::ClockState>> clocks;
  const auto retire = [&](offload::Reference& reference) {
    if (reference.plan().clock) clocks.emplace_back(*reference.plan().clock, reference.clock());
  };
  if (front_) retire(*front_);
  std::ranges::for_each(behind_, retire);
  if (front_) earlier_ += front_->counters();
  for (const offload::Reference& reference : behind_) earlier_ += of_stage(reference.counters());

  const auto make = [&](const offload::Plan& part) {
    offload::Reference reference(part, max_keys);
    for (const auto& [id, action] : part.actions) {
      if (auto state = states.contains(id) ? states.extract(id) : stored.extract(id))
        reference.put_state(id, std::move(state.mapped()));
    }
    for (const auto& [clock, state] : clocks) {
      if (clock == part.clock) reference.clock() = state;
    }
    return reference;
  };
  plan_ = std::move(plan);
  front_ = plan_.front ? std::optional(make(*plan_.front)) : std::nullopt;
  behind_.clear();
  for (const offload::Plan& part : plan_.behind) behind_.push_back(make(part));
}

void Port::take(std::string_view datagram, Timestamp arrival) {
  if (kernel_) {
    ++injected_;
    return kernel_->inject(kernel_port_, datagram, arrival);
  }
  if (front_) return front_->process(datagram, arrival, from_front_);
  ++earlier_.received;
  ++earlier_.passed;
  take_emitted({.kind = Kind::Passed, .arrival = arrival, .body = datagram});
}

void Port::take_emitted(Message message) {
  if (message.kind == Kind::Passed || message.kind == Kind::Short || message.kind == Kind::Tick) {
    for (offload::Reference& reference : behind_)
      reference.process(message.body, message.arrival, from_behind_);
    message.action = plan_.id;
  }
  up_(message);
}

void Port::take_from_switch(Message message, Timestamp arrival) {
  if (!front_ || (message.action != 0 && !front_->plan().actions.contains(message.action))) return;
  message.arrival = arrival;
  if (message.kind == Kind::Tick || message.kind == Kind::Event) front_->observe(message.body, arrival);
  if (message.kind == Kind::Event) message.arrival = 0;  // So that the instance checks its time.
  if (message.kind <= Kind::Tick) take_emitted(message);
}

void Port::flush_tick() {
  if (!front_ || !front_->plan().clock) return;
  kernel_ ? kernel_->flush_tick(kernel_port_) : front_->flush_tick(from_front_);
}

Timestamp Port::watermark(const Lane& lane, Timestamp now) {
  const std::optional<offload::Clock>& clock = lane.source->clock;
  if (!clock) return now;
  for (offload::Reference& reference : behind_) {
    if (reference.plan().actions.contains(lane.action)) return reference.clock().watermark(*clock, now);
  }
  if (kernel_) return kernel_->clock(kernel_port_).watermark(*clock, now);
  return front_ ? front_->clock().watermark(*clock, now) : kLongAgo;
}

Result<void> Port::enter(offload::Kernel& kernel) {
  if (!front_) return fail("it has no plan");
  flush_tick();
  const offload::Kernel::PortId port = WEIR_TRY(kernel.open_port());
  Result<void> moved = kernel.install(port, front_->plan());
  for (const auto& [id, action] : front_->plan().actions) {
    if (moved) moved = kernel.put_state(port, id, front_->state_of(id));
  }
  if (!moved) {
    kernel.close_port(port);
    return moved;
  }
  kernel.set_clock(port, front_->clock());
  for (const auto& [id, action] : front_->plan().actions) front_->take_state(id);
  kernel_ = &kernel;
  kernel_port_ = port;
  return {};
}

void Port::leave_kernel() {
  if (!kernel_ || !front_) return;
  for (auto& [id, state] : kernel_->state(kernel_port_)) {
    if (front_->plan().actions.contains(id)) front_->put_state(id, std::move(state));
  }
  front_->clock() = kernel_->clock(kernel_port_);
  const offload::Counters counters = kernel_->counters(kernel_port_);
  earlier_ += counters;
  earlier_in_kernel_ += counters.received;
  std::exchange(kernel_, nullptr)->close_port(kernel_port_);
}

offload::Counters Port::counters() const {
  offload::Counters counters = earlier_;
  if (front_) counters += front_->counters();
  if (kernel_) counters += kernel_->counters(kernel_port_);
  for (const offload::Reference& reference : behind_) counters += of_stage(reference.counters());
  return counters;
}

std::uint64_t Port::received_in_kernel() const {
  const std::uint64_t all = earlier_in_kernel_ + (kernel_ ? kernel_->counters(kernel_port_).received : 0);
  return all - std::min(all, injected_);
}

std::size_t Port::keys_in_user_space() const {
  std::size_t keys = front_ ? front_->keys() : 0;
  for (const offload::Reference& reference : behind_) keys += reference.keys();
  return keys;
}

}  // namespace weir::udp
