#include "offload/ebpf/kernel.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/check.h"
#include "offload/ebpf/embedded.h"
#include "offload/ebpf/kernel_parts.h"

namespace weir::offload {
namespace {

using Stage = Action::Stage;

// Returns when every run of the eBPF program that has begun is over.
void wait_for_packets_in_flight() {
  if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) != 0)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

Failure refuse_loading(int error) {
  if (error == EPERM)
    return fail("loading eBPF is not permitted: it takes root, or CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN");
  return fail("this kernel cannot load the eBPF program: {}", std::strerror(error));
}

}  // namespace

Kernel::Kernel() : parts_(std::make_unique<Parts>()) {}
Kernel::~Kernel() = default;

Result<std::unique_ptr<Kernel>> Kernel::load(std::size_t max_streams) {
  libbpf_set_print(nullptr);
  std::unique_ptr<Kernel> kernel(new Kernel);
  Parts& parts = *kernel->parts_;
  parts.object.reset(bpf_object__open_mem(embedded_program().data(), embedded_program().size(), nullptr));
  if (!parts.object) return refuse_loading(errno);
  bpf_object& object = *parts.object;
  for (const char* name : {"streams", "positions", "detectors"})
    bpf_map__set_max_entries(bpf_object__find_map_by_name(&object, name),
                             static_cast<std::uint32_t>(max_streams));
  if (const int error = bpf_object__load(&object); error != 0) return refuse_loading(-error);

  parts.data_path = bpf_program__fd(bpf_object__find_program_by_name(&object, "weir_data_path"));
  kernel->gate_ = bpf_program__fd(bpf_object__find_program_by_name(&object, "weir_gate"));
  parts.addresses = {object, "addresses", "addresses"};
  parts.ports = {object, "ports", "ports"};
  parts.actions = {object, "actions", "rules"};
  parts.transitions = {object, "transitions", "symbols of patterns"};
  parts.streams = {object, "streams", "streams (max_streams under [offload])"};
  parts.positions = {object, "positions", "keys (max_streams under [offload])"};
  parts.detectors = {object, "detectors", "keys (max_streams under [offload])"};
  parts.clocks = {object, "clocks", "clocks"};
  parts.settings = {object, "settings", "settings"};
  parts.counters = {object, "counters", "counters"};
  parts.records = {object, "ring", "records"};
  const std::uint32_t first = 0;
  WEIR_TRY(Table(object, "alive", "programs").put(&first, &parts.data_path));
  parts.ring.reset(ring_buffer__new(parts.records.fd(), Parts::on_record, &parts, nullptr));
  if (!parts.ring) return refuse_loading(errno);
  kernel->follow_wall_clock();
  return kernel;
}

Result<Kernel::PortId> Kernel::open_port() {
  PortId port = 0;
  while (parts_->open.contains(port)) ++port;
  if (port == WEIR_MAX_PORTS) return fail("the kernel's table is full: it has room for {} addresses", port);
  parts_->keys_beside_counters += static_cast<std::int64_t>(parts_->sum_counters(port).keys_added);
  const std::vector<weir_counters> zeros(static_cast<std::size_t>(std::max(1, libbpf_num_possible_cpus())));
  WEIR_TRY(parts_->counters.put(&port, zeros.data()));
  parts_->open[port];
  set_clock(port, {});
  return port;
}

void Kernel::close_port(PortId port) {
  WEIR_CHECK(serve(port, {}).has_value());
  parts_->ports.erase(&port);
  const Plan& plan = parts_->open.at(port).plan;
  for (const auto& [id, stream] : plan.streams) {
    const weir_pair key{port, id};
    parts_->streams.erase(&key);
  }
  erase_actions(plan.actions);
  parts_->open.erase(port);
}

Result<void> Kernel::put_action(std::uint32_t id, const Action& action) {
  for (std::size_t symbol = 0;
       action.stage == Stage::Pattern && symbol >> action.pattern.predicates.size() == 0; ++symbol) {
    const weir_pair key{id, static_cast<std::int64_t>(symbol)};
    const weir_transitions entry = to_entry(action.pattern, symbol);
    WEIR_TRY(parts_->transitions.put(&key, &entry));
  }
  const weir_action entry = to_entry(action);
  return parts_->actions.put(&id, &entry);
}

void Kernel::erase_actions(const std::map<std::uint32_t, Action>& gone) {
  std::set<const Table*> to_search;
  for (const auto& [id, action] : gone) {
    parts_->actions.erase(&id);
    for (weir_pair symbol{id, 0}; action.stage == Stage::Pattern && parts_->transitions.erase(&symbol);)
      ++symbol.id;
    if (action.stage == Stage::Pass) continue;
    const weir_pair only_key{id, 0};
    if (action.key) to_search.insert(&parts_->table_of(action));
    if (!action.key && parts_->table_of(action).erase(&only_key)) --parts_->keys_beside_counters;
  }
  for (const Table* table : to_search) {
    std::vector<weir_pair> keys;
    table->for_each([&](const weir_pair& key, const void*) {
      if (gone.contains(static_cast<std::uint32_t>(key.owner))) keys.push_back(key);
    });
    parts_->keys_beside_counters -= static_cast<std::int64_t>(table->erase_all(keys));
  }
}

// An entry never points at an action that is not there. `held` follows each step, in case the next fails.
Result<void> Kernel::install(PortId port, const Plan& plan) {
  Plan& held = parts_->open.at(port).plan;
  for (const auto& [id, action] : plan.actions) {
    const auto [old, is_new] = held.actions.try_emplace(id, action);
    if (!is_new && old->second == action) continue;
    old->second = action;
    WEIR_TRY(put_action(id, action));
  }
  for (const auto& [id, stream] : plan.streams) {
    if (const auto old = held.streams.find(id); old != held.streams.end() && old->second == stream) continue;
    const weir_pair key{port, id};
    const weir_stream entry = to_entry(stream);
    WEIR_TRY(parts_->streams.put(&key, &entry));
    held.streams[id] = stream;
  }
  if (plan.clock != held.clock) set_clock(port, {});
  const weir_port entry = to_entry(plan), before = to_entry(held);
  if (std::memcmp(&entry, &before, sizeof entry) != 0) {
    WEIR_TRY(parts_->ports.put(&port, &entry));
    if (!parts_->open.at(port).hosts.empty()) wait_for_packets_in_flight();
  }

  std::erase_if(held.streams, [&](const auto& stream) {
    const weir_pair key{port, stream.first};
    return !plan.streams.contains(stream.first) && parts_->streams.erase(&key);
  });
  std::erase_if(held.actions, [&](const auto& action) { return plan.actions.contains(action.first); });
  // A packet that has found one of these could otherwise bring a key back, for the next rule with that id.
  const auto has_keys = [](const auto& action) { return action.second.stage != Stage::Pass; };
  if (std::ranges::any_of(held.actions, has_keys) && !parts_->open.at(port).hosts.empty())
    wait_for_packets_in_flight();
  erase_actions(held.actions);
  held = plan;
  return {};
}

Result<void> Kernel::serve(PortId port, const std::set<in_addr_t>& hosts) {
  Parts::Port& open = parts_->open.at(port);
  const std::size_t removed = std::erase_if(open.hosts, [&](in_addr_t host) {
    const weir_address key{host, htons(open.plan.port), 0};
    return !hosts.contains(host) && parts_->addresses.erase(&key);
  });
  if (removed > 0) wait_for_packets_in_flight();
  for (const in_addr_t host : hosts) {
    const weir_address key{host, htons(open.plan.port), 0};
    if (!open.hosts.contains(host)) WEIR_TRY(parts_->addresses.put(&key, &port));
    open.hosts.insert(host);
  }
  return {};
}

void Kernel::set_hop(std::size_t instance, const std::optional<NextHop>& hop) {
  weir_hop entry{};
  if (hop) {
    entry.interface = hop->interface;
    std::ranges::copy(hop->headers, entry.header + 2);
  }
  weir_hop& held = parts_->known.hops[instance];
  if (std::memcmp(&held, &entry, sizeof entry) == 0) return;
  held = entry;
  const std::uint32_t first = 0;
  WEIR_CHECK(parts_->settings.put(&first, &parts_->known).has_value());
}

// The two clocks run alike, and part only when the wall clock is stepped.
void Kernel::follow_wall_clock() {
  constexpr Micros kReadingError = 200;
  const Instant before = monotonic_now();
  const Micros difference = wall_now() - before;
  __s64& held = parts_->known.wall_minus_monotonic;
  if (std::abs(difference - held) < kReadingError + (monotonic_now() - before)) return;
  held = difference;
  const std::uint32_t first = 0;
  WEIR_CHECK(parts_->settings.put(&first, &parts_->known).has_value());
}

void Kernel::run(int request, PortId port, std::string_view datagram, Timestamp arrival) {
  // One byte past any plan's size is enough to show that it is oversized.
  parts_->frame.assign(WEIR_HEADER_BYTES, '\0').append(datagram.substr(0, kMaxDatagramBytes + 1));
  __sk_buff context{};
  context.cb[WEIR_CB_REQUEST] = static_cast<std::uint32_t>(request);
  context.cb[WEIR_CB_PORT] = port;
  context.cb[WEIR_CB_ARRIVAL_LOW] = static_cast<std::uint32_t>(arrival);
  context.cb[WEIR_CB_ARRIVAL_HIGH] = static_cast<std::uint32_t>(arrival >> 32);
  bpf_test_run_opts options{};
  options.sz = sizeof options;
  options.data_in = parts_->frame.data();
  options.data_size_in = static_cast<std::uint32_t>(parts_->frame.size());
  options.ctx_in = &context;
  options.ctx_size_in = sizeof context;
  // A signal that is reported has not kept the program from running.
  if (bpf_prog_test_run_opts(parts_->data_path, &options) != 0 && errno != EINTR)
    ++parts_->open.at(port).not_run;
}

void Kernel::inject(PortId port, std::string_view datagram, Timestamp arrival) {
  run(WEIR_INJECT, port, datagram, arrival);
}
void Kernel::flush_tick(PortId port) { run(WEIR_FLUSH_TICK, port, {}, 0); }

int Kernel::ring() const { return parts_->records.fd(); }

bool Kernel::drain(const EmitFrom& emit, std::size_t most) {
  parts_->emit = &emit;
  parts_->records_left = most;
  return ring_buffer__consume(parts_->ring.get()) < 0;
}

}  // namespace weir::offload
