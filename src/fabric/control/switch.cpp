#include "fabric/control/switch.h"

#include "base/log.h"
#include "fabric/settings.h"

namespace weir::fabric {
namespace {

using namespace openflow;

constexpr std::size_t kMaxFoundFlows = 1'000'000;
constexpr std::size_t kFlowsInStep = 128;  // So that a slow switch still answers a barrier now and then.

}  // namespace

Switch::Switch(FlowLayout layout, std::size_t budget) : layout_(layout), budget_(budget) { out_.hello(); }

void Switch::receive(std::string_view bytes) {
  input_.erase(0, input_.size() - unread_.size());
  unread_ = input_.append(bytes);
}

Result<std::optional<Switch::News>> Switch::next_news() {
  while (std::optional<Message> message = WEIR_TRY(read_message(unread_))) {
    silent_rounds_ = 0;
    if (std::optional<News> news = WEIR_TRY(handle(std::move(*message)))) return news;
  }
  return std::nullopt;
}

Result<std::optional<Switch::News>> Switch::handle(Message message) {
  const auto* hello = std::get_if<Hello>(&message);
  if ((stage_ == Stage::kHello) != (hello != nullptr)) return fail("it did not begin with one HELLO");
  if (hello != nullptr) {
    if (!hello->speaks_1_3) {
      out_.refuse_version();
      return fail("it does not speak OpenFlow 1.3");
    }
    out_.ask_features();
    stage_ = Stage::kFeatures;
  } else if (const auto* echo = std::get_if<EchoRequest>(&message)) {
    out_.echo_reply(*echo);
  } else if (const auto* refusal = std::get_if<Refusal>(&message)) {
    WEIR_TRY(refused(*refusal));
  } else if (const auto* features = std::get_if<Features>(&message); features && stage_ == Stage::kFeatures) {
    if (features->auxiliary) return fail("auxiliary connections are not used");
    id_ = features->id;
    out_.ask_ports();
    stage_ = Stage::kPorts;
  } else if (const auto* ports = std::get_if<PortList>(&message); ports && stage_ == Stage::kPorts) {
    for (const PortState state : ports->ports) WEIR_TRY(note_port(state));
    if (ports->more) return std::nullopt;
    out_.ask_flows();
    stage_ = Stage::kFlows;
  } else if (const auto* flows = std::get_if<FlowList>(&message); flows && stage_ == Stage::kFlows) {
    return adopt(*flows);
  } else if (const auto* count = std::get_if<FlowCount>(&message); count && audit_) {
    check(*count);
  } else if (const auto* port = std::get_if<PortState>(&message); port && stage_ >= Stage::kPorts) {
    WEIR_TRY(note_port(*port));
    return *port;
  } else if (const auto* packet = std::get_if<PacketIn>(&message); packet && ports_.contains(packet->port)) {
    return *packet;
  } else if (const auto* reply = std::get_if<BarrierReply>(&message)) {
    busy_rounds_ = 0;
    if (reply->xid != barrier_) return std::nullopt;
    barrier_.reset();
    may_overflow_ = false;
    send_steps();
    audit_if_due();
  }
  return std::nullopt;
}

Result<> Switch::note_port(PortState state) {
  if (state.up && state.port <= kLastRealPort)
    ports_.insert(state.port);
  else
    ports_.erase(state.port);
  if (ports_.size() > kMaxPorts) return fail("it has more than {} ports", kMaxPorts);
  return {};
}

Result<> Switch::refused(Refusal refusal) {
  if (refusal.of_packet_out && refusal.is_bad_port()) return {};  // It went as the frame was sent.
  if (audit_ && refusal.xid == audit_->xid) return {};            // It cannot count, and is not asked again.
  if (!refusal.is_table_full() || stage_ < Stage::kFlows)
    return fail("it refused a request, with the OpenFlow error {}", refusal.text());
  overflowed_ = true;
  if (stage_ == Stage::kReady) read_flows_again();  // To see which it took.
  return {};
}

void Switch::read_flows_again() {
  flows_.clear();
  unsent_steps_.clear();
  out_.ask_flows();
  stage_ = Stage::kFlows;
}

void Switch::audit_if_due() {
  if (unaudited_rounds_ < kAuditRounds || audit_ || is_busy()) return;
  unaudited_rounds_ = 0;
  audit_ = {out_.ask_flow_count(), flows_.size()};
  out_.barrier();  // No later change is counted.
}

void Switch::check(FlowCount count) {
  constexpr std::uint32_t kNotCounted = 0xffff'ffff;
  const std::size_t expected = std::exchange(audit_, std::nullopt)->flows;
  if (count.flows == expected || count.flows == kNotCounted || stage_ != Stage::kReady) return;
  log::warning("switch {:016x} has {} of the fabric's flows, not {}, so they are put right", *id_,
               count.flows, expected);
  read_flows_again();
}

Result<std::optional<Switch::News>> Switch::adopt(const FlowList& list) {
  for (const FoundFlow& flow : list.flows) {
    if (flow.match) {
      flows_[*flow.match] = flow.exits;
    } else {
      out_.delete_flow(flow);
      barrier_ = out_.barrier();  // A flow with the same match may follow.
    }
  }
  if (flows_.size() > kMaxFoundFlows) return fail("it lists more than {} flows of ours", kMaxFoundFlows);
  if (list.more) return std::nullopt;
  if (std::exchange(overflowed_, false)) {
    budget_ = std::min(budget_ - 1, flows_.size());
    if (budget_ < kMinFlowBudget) return fail("its table has room for fewer than {} flows", kMinFlowBudget);
    log::warning("the table of switch {:016x} is full, so its flow budget is now {}", *id_, budget_);
  }
  stage_ = Stage::kReady;
  change({layout_.to_controller(), Exits{{std::nullopt, kControllerPort}}});
  change({layout_.unwanted(), Exits{}});
  barrier();
  return Synced{};
}

Result<> Switch::start_round() {
  busy_rounds_ = is_busy() ? busy_rounds_ + 1 : 0;
  if (++silent_rounds_ > kPatientRounds) return fail("it has been silent for {} s", kPatientRounds);
  if (busy_rounds_ > 3 * kPatientRounds)
    return fail("it has left a request unanswered for {} s", 3 * kPatientRounds);
  if (silent_rounds_ > 1 && stage_ != Stage::kHello) out_.echo_request();
  unaudited_rounds_ = std::min(unaudited_rounds_ + 1, kAuditRounds);
  audit_if_due();
  return {};
}

bool Switch::is_needed(const FlowChange& change) const {
  const auto found = flows_.find(change.match);
  return found == flows_.end() ? change.exits.has_value() : found->second != change.exits;
}

void Switch::change(const FlowChange& change) {
  if (!is_needed(change)) return;
  (flows_.contains(change.match) ? step_.takes_away : step_.adds) = true;
  if (change.exits)
    flows_[change.match] = *change.exits;
  else
    flows_.erase(change.match);
  step_.changes.push_back(change);
  ++flow_changes_;
  if (step_.changes.size() == kFlowsInStep) barrier();
}

void Switch::change_events(std::vector<FlowChange> changes, const Exits& everywhere) {
  std::erase_if(changes, [&](const FlowChange& each) { return !is_needed(each); });
  if (changes.empty()) return;
  const std::size_t added =
      std::ranges::count_if(changes, [&](const FlowChange& each) { return !flows_.contains(each.match); });
  std::optional<Match> umbrella;
  if (flows_.size() + added > budget_) {
    // There is no room for old and new side by side. One wide flow carries the events while the old go first.
    Prefix shared = *layout_.prefix_of(changes[0].match);
    for (const FlowChange& each : changes) shared = shared.shared_with(*layout_.prefix_of(each.match));
    umbrella = layout_.umbrella(shared);
    barrier();
    change({*umbrella, everywhere});
  }
  // Otherwise flows are added longest first, then replaced, and then deleted shortest first, so that an event
  // always meets either its old flow or its new one.
  const auto step = [&](const FlowChange& each) {
    if (umbrella) return each.exits ? 1 : 0;
    if (!each.exits) return each.match.length;
    return flows_.contains(each.match) ? 0 : -each.match.length;
  };
  std::map<int, std::vector<const FlowChange*>> steps;
  for (const FlowChange& each : changes) steps[step(each)].push_back(&each);
  for (const auto& [order, together] : steps) {
    barrier();
    for (const FlowChange* each : together) change(*each);
  }
  if (!umbrella) return;
  barrier();
  change({*umbrella, std::nullopt});
}

void Switch::barrier() {
  if (!step_.changes.empty()) unsent_steps_.push_back(std::exchange(step_, {}));
  send_steps();
}

// A switch carries on after refusing a flow, so the old flows are left until it has confirmed the new.
void Switch::send_steps() {
  for (; !unsent_steps_.empty(); unsent_steps_.pop_front()) {
    const Step& step = unsent_steps_.front();
    if (step.takes_away && may_overflow_) return;
    for (const auto& [match, exits] : step.changes)
      exits ? out_.put_flow(match, *exits) : out_.delete_flow(match);
    barrier_ = out_.barrier();
    may_overflow_ |= step.adds;
  }
}

}  // namespace weir::fabric
