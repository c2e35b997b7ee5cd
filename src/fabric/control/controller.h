#pragma once

#include "fabric/control/switch.h"
#include "fabric/control/topology.h"
#include "fabric/routing/router.h"
#include "fabric/settings.h"
#include "fabric/wire/messages.h"

namespace weir::fabric {

// The OpenFlow controller, without its sockets: bytes from switches go in, and bytes for them come out.
//
// Changes go out in batches. A node hears that its request is installed once every switch has confirmed the
// batch. When the trees change, the nodes are told to use the cluster's path; then every switch gives up its
// old ports before any takes a new one, so that there is never a loop.
class Controller {
 public:
  using ConnectionId = std::uint64_t;

  // How long the nodes get to leave the fabric before the trees move.
  static constexpr Micros kHoldTime = 100 * kMillisecond;
  // After a time without any switch, how long the flows are left alone while the others come back.
  static constexpr Micros kRecoveryTime = 10 * kSecond;
  // Those of one switch that comes back are left until its nodes, which ask every second, have heard so.
  static constexpr Micros kRejoinTime = 2 * kSecond;
  static constexpr std::uint64_t kSilentHostRounds = 10;

  Controller(const Settings& settings, const std::string& key, StreamId stream);

  void connect(ConnectionId connection);
  void receive(ConnectionId connection, std::string_view bytes, Instant now);
  void disconnect(ConnectionId connection, Instant now);
  // Call after any of those, and at the deadline that it returns.
  Instant advance(Instant now);

  std::string take_output(ConnectionId connection) { return connections_.at(connection).peer.take_output(); }
  // Why the connection must be closed, if it must.
  const std::optional<std::string>& fault(ConnectionId connection) const {
    return connections_.at(connection).fault;
  }

  // As JSON.
  std::string status();

 private:
  enum class Stage : std::uint8_t { kHeld, kPruned, kSteady };
  struct Connection {
    Switch peer;
    bool joined = false;
    std::optional<std::string> fault;
  };
  struct Host {
    std::string node;
    StreamId stream = 0;
    Station station;
    std::uint64_t ticket = 0;
    bool advertises = false;
    std::uint64_t serial = 0;  // The last that was taken, sent to the switches, and confirmed by them.
    std::uint64_t installing = 0;
    std::uint64_t installed = 0;
    bool changed = false;  // Since `installing`.
    std::uint64_t round = 0;
    Traffic traffic;
  };

  // controller.cpp: switches and links.
  void join(Connection& connection, Instant now);
  void leave(Connection& connection, std::string why, Instant now);
  void on_port(Place place, bool up);
  void on_frame(Place place, std::string_view bytes);
  void on_probe(Place place, const Probe& probe);
  void start_round(Instant now);
  void probe(Place from);
  void send(Place from, const Station& to, const Packet& packet);

  // controller_hosts.cpp
  void on_request(Place place, const Station& from, StreamId stream, const Request& request);
  bool admit(Place place, const Station& from, StreamId stream, const Request& request);
  void forget_host(Place place, std::string_view why);
  void tell(Place place, const Host& host);

  // controller_flows.cpp
  void hold(Instant now);
  void proceed(Instant now);
  void confirm();
  void fit_tables();
  openflow::Exits exits_at(SwitchId id, const Ports& ports) const;
  FlowChange wanted_at(SwitchId id, const openflow::Match& match);
  void prune(Switch& peer);
  void install(Switch& peer);

  const Settings settings_;
  const FlowLayout layout_;
  const std::string key_;
  Seal seal_;
  std::map<ConnectionId, Connection> connections_;
  std::map<SwitchId, Connection*> switches_;
  Topology topology_;
  Router router_;
  std::map<Place, Host> hosts_;
  std::map<std::string, std::uint64_t> sessions_;  // How many each node has had.

  // Silence is counted in these, not in seconds, so that no link or node is blamed for a pause of the
  // controller, or for a switch in which probes and answers queue behind flows.
  std::uint64_t round_ = 0;
  bool caught_up_ = false;  // At some time in this round, no switch was busy.
  Instant next_round_ = kLongAgo;
  Instant recovery_end_ = kLongAgo;
  Stage stage_ = Stage::kHeld;
  Instant held_until_ = kLongAgo;
  bool open_ = false;
  std::uint64_t epoch_;
  bool news_for_all_ = false;
  bool has_changes_ = false;
  bool check_every_flow_ = false;
  bool confirming_ = false;
  std::uint64_t refused_datagrams_ = 0;
};

}  // namespace weir::fabric
