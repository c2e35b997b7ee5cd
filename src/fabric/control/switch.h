#pragma once

#include <deque>
#include <map>
#include <set>

#include "fabric/control/flow_layout.h"

namespace weir::fabric {

struct FlowChange {
  openflow::Match match;
  std::optional<openflow::Exits> exits;  // Nothing to delete it.
};

// One OpenFlow connection: the handshake, and which ports and flows of ours the switch has.
class Switch {
 public:
  static constexpr std::size_t kMaxPorts = 1024;  // A flow with all of them fits one message.
  static constexpr int kPatientRounds = 10;
  // Between counts of our flows, which show whether someone else has removed any.
  static constexpr int kAuditRounds = 2;

  // What the controller has to act on. `Synced` says that the ports and flows are known, afresh.
  struct Synced {};
  using News = std::variant<Synced, openflow::PortState, openflow::PacketIn>;

  Switch(FlowLayout layout, std::size_t budget);

  void receive(std::string_view bytes);
  // A frame is valid until the next receive(). An error ends the connection.
  Result<std::optional<News>> next_news();
  // Once a second. Fails if the switch has stopped answering.
  Result<> start_round();
  std::string take_output() { return out_.take(); }

  std::optional<SwitchId> id() const { return id_; }
  const std::set<Port>& ports() const { return ports_; }  // Those that are up.
  const std::map<openflow::Match, openflow::Exits>& flows() const { return flows_; }
  // Lower than was configured, once the switch has said that its table is full.
  std::size_t budget() const { return budget_; }
  std::uint64_t flow_changes() const { return flow_changes_; }
  // Whether it has yet to confirm what it was told.
  bool is_busy() const { return barrier_ || stage_ != Stage::kReady; }

  void send_frame(Port port, std::string_view frame) { out_.packet_out(port, frame); }
  // Goes out with the next barrier, unless the flow is like that already.
  void change(const FlowChange& change);
  // Changes flows for events in an order that keeps every event going where both the old and the new flows
  // send it, even if the table turns out to be full, and stays within the budget. `everywhere` has all the
  // exits of the new flows.
  void change_events(std::vector<FlowChange> changes, const openflow::Exits& everywhere);
  // The switch finishes the changes so far before any later one.
  void barrier();

 private:
  enum class Stage : std::uint8_t { kHello, kFeatures, kPorts, kFlows, kReady };
  // The changes between two barriers.
  struct Step {
    std::vector<FlowChange> changes;
    bool adds = false;
    bool takes_away = false;  // It deletes or replaces a flow.
  };
  struct Audit {
    std::uint32_t xid = 0;
    std::size_t flows = 0;  // That there should be.
  };

  Result<std::optional<News>> handle(openflow::Message message);
  Result<> note_port(openflow::PortState state);
  Result<> refused(openflow::Refusal refusal);
  Result<std::optional<News>> adopt(const openflow::FlowList& list);
  void read_flows_again();
  void audit_if_due();
  void check(openflow::FlowCount count);
  bool is_needed(const FlowChange& change) const;
  void send_steps();

  FlowLayout layout_;
  std::size_t budget_;
  Stage stage_ = Stage::kHello;
  std::string input_;
  std::string_view unread_;
  openflow::Writer out_;
  std::optional<SwitchId> id_;
  std::set<Port> ports_;
  std::map<openflow::Match, openflow::Exits> flows_;  // Once every step is taken.
  Step step_;
  std::deque<Step> unsent_steps_;
  std::optional<std::uint32_t> barrier_;
  bool may_overflow_ = false;  // It has yet to confirm a new flow.
  bool overflowed_ = false;
  std::optional<Audit> audit_;
  int unaudited_rounds_ = 0;
  int silent_rounds_ = 0;
  int busy_rounds_ = 0;
  std::uint64_t flow_changes_ = 0;
};

}  // namespace weir::fabric
