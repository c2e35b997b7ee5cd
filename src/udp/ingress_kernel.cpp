// The part of Ingress that moves plans into the kernel and out again.
#include "base/check.h"
#include "base/log.h"
#include "udp/ingress.h"

namespace weir::udp {
namespace {

// A packet that this machine only forwards is not for 0.0.0.0, so that stands for its own addresses.
std::set<in_addr_t> hosts_of(const Port& port) {
  const in_addr_t host = Endpoint::of(port.plan().address)->v4().sin_addr.s_addr;
  return host == INADDR_ANY ? offload::local_addresses() : std::set{host};
}

}  // namespace

std::string Ingress::why_in_user_space(const Port& port) const {
  const Result<Endpoint> endpoint = Endpoint::of(port.plan().address);
  if (!port.refusal.empty()) return port.refusal;
  if (!port.plan().front) return port.plan().limitation;
  if (switch_) return "[offload] names a switch";
  if (!endpoint || !endpoint->is_v4() || IN_MULTICAST(ntohl(endpoint->v4().sin_addr.s_addr)))
    return "the kernel path takes only unicast IPv4";
  if (hooks_.empty())
    return refusal_.empty() ? "no interface is attached: see `weir offload attach`" : refusal_;
  return {};
}

// What waits in the socket goes through the program before packets start to, so that they stay in order.
void Ingress::move_to_kernel(Port& port) {
  constexpr int kMostBatches = 4096;
  if (port.socket() < 0 || port.kernel_port()) return;
  port.refusal.clear();
  if (!why_in_user_space(port).empty()) return;
  const std::set<in_addr_t> hosts = hosts_of(port);
  if (const Result<void> entered = port.enter(*kernel_); !entered) return fall_back(port, entered.error());
  in_kernel_[port.kernel_port().value_or(0)] = &port;
  for (int batches = 0; batches < kMostBatches && read_socket(port) > 0; ++batches)
    read_ring(Receiver::kBatch * 2);
  if (const Result<void> served = port.serve(hosts); !served) return fall_back(port, served.error());
  read_socket(port);
  log::info("udp('{}') now runs in the kernel", port.plan().address.text());
}

void Ingress::move_to_user_space(Port& port) {
  const std::optional<offload::Kernel::PortId> id = port.kernel_port();
  if (!id) return;
  WEIR_CHECK(port.serve({}).has_value());
  port.flush_tick();
  read_ring(kWholeRing);
  port.leave_kernel();
  in_kernel_.erase(*id);
}

void Ingress::fall_back(Port& port, const Error& why) {
  move_to_user_space(port);
  port.refusal = why.message;
  log::error("udp('{}') runs in user space: {}", port.plan().address.text(), why.message);
}

Result<void> Ingress::attach(const std::string& interface) {
  const Lock lock(*this);
  if (hooks_.contains(interface)) return {};
  const auto hook = [&]() -> Result<offload::Hook> {
    if (!kernel_) kernel_ = WEIR_TRY(offload::Kernel::load(settings_.max_streams));
    return offload::Hook::attach(interface, kernel_->gate());
  };
  Result<offload::Hook> hooked = hook();
  if (!hooked) {
    refusal_ = hooked.error().message;
    if (hooks_.empty()) kernel_.reset();
    return Failure(hooked.error());
  }
  refusal_.clear();
  hooks_.emplace(interface, std::move(*hooked));
  find_hops();
  for (auto& [name, port] : ports_) move_to_kernel(port);
  hand_over();
  changed_ = true;
  waker_.wake();
  return {};
}

bool Ingress::detach(const std::string& interface) {
  const Lock lock(*this);
  if (!hooks_.contains(interface)) return false;
  detach_locked(interface);
  hand_over();
  waker_.wake();
  return true;
}

void Ingress::detach_locked(const std::string& interface) {
  hooks_.erase(interface);
  if (!hooks_.empty()) return;
  for (auto& [name, port] : ports_) {
    move_to_user_space(port);
    if (port.socket() >= 0) port.refusal.clear();
  }
  kernel_.reset();
  direct_.clear();
  changed_ = true;
}

std::vector<std::string> Ingress::interfaces() {
  const Lock lock(*this);
  std::vector<std::string> names;
  for (const auto& [name, hook] : hooks_) names.push_back(name);
  return names;
}

void Ingress::find_hops() {
  const std::vector<Endpoint>& hosts = instances_->remote();
  direct_.resize(hosts.size());
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    const std::optional<offload::NextHop> hop =
        hosts[host].is_v4()
            ? offload::find_next_hop(hosts[host].v4(), local_endpoint(instances_->socket()).port())
            : std::nullopt;
    direct_[host] = hop.has_value();
    for (std::size_t instance = host; instance < offload::kMaxInstances; instance += hosts.size())
      kernel_->set_hop(instance, hop);
  }
}

void Ingress::keep_up(Instant now) {
  instances_->keep_up(receiver_, now);
  for (auto& [name, port] : ports_) {
    if (port.socket() >= 0 || !port.bind()) continue;
    log::info("udp('{}') is now listening", name);
    move_to_kernel(port);
    changed_ = true;
  }
  const auto gone = std::ranges::find_if(hooks_, [](const auto& hook) { return !hook.second.is_in_place(); });
  if (gone != hooks_.end()) {
    const std::string interface = gone->first;
    log::warning("the eBPF program has gone from {}, whose datagrams now take the way through user space",
                 interface);
    detach_locked(interface);
  }
  if (!kernel_) return;
  kernel_->follow_wall_clock();
  find_hops();
  for (auto& [name, port] : ports_) {
    if (const Result<void> served = port.kernel_port() ? port.serve(hosts_of(port)) : Result<void>{}; !served)
      fall_back(port, served.error());
  }
}

}  // namespace weir::udp
