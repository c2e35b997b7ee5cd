// The part of Ingress that reports.
#include "data/encoding.h"
#include "data/json.h"
#include "data/json_object.h"
#include "udp/ingress.h"

namespace weir::udp {
namespace {

std::string_view stage_of(const Lane& lane) {
  constexpr std::string_view kStages[] = {"filter", "splitter", "detector", "detector"};
  const std::optional<offload::Action>& action = lane.source->action;
  if (!action || (!lane.source->has_stage() && action->filter.holds(0))) return "none";
  return kStages[static_cast<std::size_t>(action->stage)];
}

bool is_behind_front(const Port& port, std::uint32_t action) {
  return std::ranges::any_of(port.plan().behind,
                             [action](const offload::Plan& plan) { return plan.actions.contains(action); });
}

}  // namespace

std::string Ingress::place_of(const net::Address& address, std::uint32_t action) {
  const Lock lock(*this);
  const auto found = ports_.find(address.text());
  if (found == ports_.end()) return {};
  const Port& port = found->second;
  if (!port.kernel_port()) return "runs in user space: " + why_in_user_space(port);
  std::string interfaces;
  for (const auto& [name, hook] : hooks_) interfaces += (interfaces.empty() ? "" : ", ") + name;
  if (!is_behind_front(port, action)) return "runs in the kernel (eBPF), on " + interfaces;
  return fmt::format("its filter runs in the kernel (eBPF), on {}, and the rest in user space: {}",
                     interfaces, port.plan().limitation);
}

std::uint64_t Ingress::received(const net::Address& address) {
  const Lock lock(*this);
  const auto port = ports_.find(address.text());
  return port == ports_.end() ? 0 : port->second.counters().received;
}

std::string Ingress::describe(const Port& port) {
  std::vector<std::string> readers;
  for (const Lane& lane : port.plan().lanes) {
    readers.push_back(JsonObject()
                          .add("name", lane.owner)
                          .add("stage", stage_of(lane))
                          .add("in_kernel", port.kernel_port() && !is_behind_front(port, lane.action))
                          .add("lost_windows", instances_->lost_windows(lane.action))
                          .take());
  }
  const offload::Counters counters = port.counters();
  const std::string reason = port.kernel_port() ? port.plan().limitation : why_in_user_space(port);
  return JsonObject()
      .add("address", port.plan().address.text())
      .add("backend", port.kernel_port() ? "ebpf" : "user")
      .add("reason", text_or_null(reason))
      .add_array("readers", readers)
      .add("received", counters.received)
      .add("in_kernel", port.received_in_kernel())
      .add("dropped", counters.dropped)
      .add("passed", counters.passed)
      .add("split", counters.split)
      .add("copies", counters.copies)
      .add("absorbed", counters.absorbed)
      .add("detected", counters.detected)
      .add("short", counters.too_short)
      .add("oversized", counters.oversized)
      .add("left_to_socket", counters.left)
      .add("untimely", counters.untimely)
      .add("table_full", counters.table_full)
      .add("lost", counters.lost + (port.socket() < 0 ? 0 : socket_drops(port.socket())))
      .take();
}

std::string Ingress::status() {
  const Lock lock(*this);
  std::vector<std::string> interfaces, sources, instances;
  for (const auto& [name, hook] : hooks_) append_json_string(interfaces.emplace_back(), name);
  offload::Kernel::Usage usage = kernel_ ? kernel_->usage() : offload::Kernel::Usage{};
  for (const auto& [name, port] : ports_) {
    sources.push_back(describe(port));
    usage.keys += port.keys_in_user_space();
    if (!port.kernel_port() && port.plan().front) usage.streams += port.plan().front->streams.size();
  }
  for (const Instances::Host& host : instances_->describe()) {
    const std::size_t index = instances.size();
    instances.push_back(JsonObject()
                            .add("host", host.name)
                            .add("answers", host.answers)
                            .add("from_kernel", index < direct_.size() && direct_[index])
                            .add("events", host.progress.events)
                            .add("refused", host.progress.refused)
                            .add("rows", host.progress.rows)
                            .take());
  }
  const std::string tables = JsonObject()
                                 .add("streams", usage.streams)
                                 .add("keys", usage.keys)
                                 .add("limit", settings_.max_streams)
                                 .add("kernel_bytes", usage.bytes)
                                 .take();
  return JsonObject()
      .add_array("interfaces", interfaces)
      .add("error", text_or_null(refusal_))
      .add_array("sources", sources)
      .add_json("tables", tables)
      .add_array("instances", instances)
      .add("unsent", instances_->unsent())
      .take();
}

}  // namespace weir::udp
