#include "udp/derive.h"

#include "base/text.h"
#include "plan/offload_condition.h"

namespace weir::udp {
namespace {

using offload::Action;

// A paused rule's stage takes no event and keeps its state. A filter alone has none to keep.
Action action_of(const Lane& lane) {
  Action action = *lane.source->action;
  if (lane.paused && lane.source->has_stage()) action.filter.terms.clear();
  return action;
}

offload::Plan empty_plan(const PortPlan& port, const plan::UdpSource& source) {
  return {.host = port.address.host, .port = port.address.port, .datagram_bytes = source.datagram_bytes};
}

offload::Plan plan_alone(const PortPlan& port, const Lane& lane) {
  offload::Plan plan = empty_plan(port, *lane.source);
  plan.clock = lane.source->clock;
  plan.other_streams = {lane.action, lane.source->window};
  plan.actions[lane.action] = action_of(lane);
  return plan;
}

// The value that the action's filter fixes the field to.
std::optional<std::int64_t> fixed_value(const Action& action, const offload::Field& field) {
  for (std::size_t i = 0; i < action.comparisons.size(); ++i) {
    const offload::Comparison& comparison = action.comparisons[i];
    const auto needs_it = [i](unsigned term) { return (term >> i & 1U) != 0; };
    if (comparison.field == field && comparison.low == comparison.high &&
        std::ranges::all_of(action.filter.terms, needs_it))
      return comparison.low;
  }
  return std::nullopt;
}

// One entry for each lane, if each has its own value of that field.
std::optional<offload::Plan> plan_by_selector(const PortPlan& port, const offload::Field& selector) {
  offload::Plan plan = empty_plan(port, *port.lanes.front().source);
  plan.selector = selector;
  for (const Lane& lane : port.lanes) {
    const std::optional<std::int64_t> id = fixed_value(*lane.source->action, selector);
    if (!id || lane.source->datagram_bytes != plan.datagram_bytes ||
        !plan.streams.try_emplace(*id, offload::Stream{lane.action, lane.source->window}).second)
      return std::nullopt;
    plan.actions[lane.action] = action_of(lane);
  }
  return plan;
}

std::optional<offload::Plan> plan_whole(const PortPlan& port) {
  if (port.lanes.size() > offload::kMaxActions) return std::nullopt;
  for (const offload::Comparison& comparison : port.lanes.front().source->action->comparisons) {
    if (std::optional<offload::Plan> plan = plan_by_selector(port, comparison.field)) return plan;
  }
  if (port.lanes.size() == 1) return plan_alone(port, port.lanes.front());
  return std::nullopt;
}

std::uint32_t free_id(const std::string& name, std::set<std::uint32_t>& used) {
  auto id = static_cast<std::uint32_t>(operators::stable_hash(name));
  while (id == 0 || !used.insert(id).second) ++id;
  return id;
}

std::optional<offload::Plan> plan_shared_filter(const PortPlan& port) {
  std::vector<const Action*> actions;
  offload::Plan plan = empty_plan(port, *port.lanes.front().source);
  for (const Lane& lane : port.lanes) {
    actions.push_back(&*lane.source->action);
    plan.datagram_bytes = std::max(plan.datagram_bytes, lane.source->datagram_bytes);
  }
  const std::optional<Action> any = plan::any_filter_of(actions);
  if (!any) return std::nullopt;
  plan.other_streams = {port.id};
  plan.actions[port.id] = *any;
  return plan;
}

bool does_nothing(const offload::Plan& plan) {
  if (!plan.other_streams) return false;
  const Action& action = plan.actions.at(plan.other_streams->action);
  return action.stage == Action::Stage::Pass && action.filter.holds(0);
}

// Returns whether the front has every lane's stage.
bool plan_front(PortPlan& port) {
  std::optional<offload::Clock> clock;
  for (const Lane& lane : port.lanes) {
    const plan::UdpSource& source = *lane.source;
    if (!source.action)
      port.limitation = fmt::format("{} needs every datagram whole; EXPLAIN says why", lane.owner);
    if (source.clock && clock && source.clock != clock)
      port.limitation =
          fmt::format("{} has other time options than another reader of this address", lane.owner);
    if (!port.limitation.empty()) return false;
    if (source.clock) clock = source.clock;
  }
  port.front = plan_whole(port);
  const bool whole = port.front.has_value();
  if (!whole) port.front = plan_shared_filter(port);
  if (port.front && does_nothing(*port.front)) port.front.reset();
  if (port.front) port.front->clock = clock;

  if (!whole && std::ranges::any_of(port.lanes, [](const Lane& lane) { return lane.source->has_stage(); })) {
    port.limitation =
        port.lanes.size() > offload::kMaxActions
            ? fmt::format("the table of rules is full: an address has room for {}", offload::kMaxActions)
            : "its readers do not each take their own value of one field, as in WHERE stream = 1";
  } else if (!port.front) {
    port.limitation = "its readers have no filter, or together more than the data path has room for";
  }
  return whole;
}

}  // namespace

std::vector<PortPlan> derive(std::span<const dataflow::Flow* const> flows) {
  constexpr const char* kKinds[] = {"query", "rule", "table"};
  std::map<std::string, PortPlan> by_address;
  std::set<std::uint32_t> used;
  for (std::size_t index = 0; index < flows.size(); ++index) {
    const dataflow::Flow& flow = *flows[index];
    for (std::size_t i = 0; i < flow.plan().sources.size(); ++i) {
      const plan::Source& source = flow.plan().sources[i];
      if (!source.udp) continue;
      PortPlan& port = by_address[source.udp->address()];
      port.address = {source.udp->host, source.udp->port};
      std::string owner = fmt::format("{} {}", kKinds[static_cast<int>(flow.kind())], flow.name());
      const std::uint32_t id = free_id(
          fmt::format("{} {} {} {}", to_lower(owner), i, source.identity, flow.plan().state_signature()),
          used);
      port.lanes.push_back({std::move(owner), source.target, id, source.udp, flow.paused, index, i});
    }
  }
  std::vector<PortPlan> ports;
  for (auto& [address, port] : by_address) {
    port.id = free_id(port.address.text(), used);
    const bool whole = plan_front(port);
    for (const Lane& lane : port.lanes) {
      if (!whole && lane.source->has_stage()) port.behind.push_back(plan_alone(port, lane));
    }
    ports.push_back(std::move(port));
  }
  return ports;
}

}  // namespace weir::udp
