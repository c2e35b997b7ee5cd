#include "fabric/control/controller.h"

#include "base/log.h"

namespace weir::fabric {
namespace {

// A locally administered MAC address, and a link-local IPv6 one. Nothing is ever sent to either.
constexpr Station kController{{0x02, 'w', 'e', 'i', 'r', 0},
                              {0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'w', 'e', 'i', 'r'}};

}  // namespace

Controller::Controller(const Settings& settings, const std::string& key, StreamId stream)
    : settings_(settings),
      layout_{settings.port},
      key_(key),
      seal_(key, stream),
      router_(settings.trees),
      epoch_(stream) {}

void Controller::connect(ConnectionId connection) {
  connections_.try_emplace(connection, Connection{Switch(layout_, settings_.flow_budget)});
}

void Controller::receive(ConnectionId id, std::string_view bytes, Instant now) {
  Connection& connection = connections_.at(id);
  if (!connection.fault) connection.peer.receive(bytes);
  while (!connection.fault) {
    const Result<std::optional<Switch::News>> news = connection.peer.next_news();
    if (!news) return leave(connection, news.error().message, now);
    if (!*news) return;
    if (std::holds_alternative<Switch::Synced>(**news)) join(connection, now);
    if (!connection.joined) continue;
    const SwitchId at = *connection.peer.id();
    if (const auto* port = std::get_if<openflow::PortState>(&**news)) on_port({at, port->port}, port->up);
    if (const auto* packet = std::get_if<openflow::PacketIn>(&**news))
      on_frame({at, packet->port}, packet->frame);
  }
}

void Controller::disconnect(ConnectionId connection, Instant now) {
  leave(connections_.at(connection), {}, now);
  connections_.erase(connection);
}

void Controller::join(Connection& connection, Instant now) {
  const Switch& peer = connection.peer;
  const SwitchId id = *peer.id();
  hold(now);
  if (connection.joined) return;
  if (const auto old = switches_.find(id); old != switches_.end())
    leave(*old->second, "another connection has its datapath id", now);
  if (switches_.empty()) recovery_end_ = now + kRecoveryTime;
  connection.joined = true;
  switches_[id] = &connection;
  topology_.add_switch(id);
  log::info("switch {:016x} joined, with {} ports up", id, peer.ports().size());
  const auto carries_events = [&](const auto& flow) { return layout_.prefix_of(flow.first).has_value(); };
  if (std::ranges::any_of(peer.flows(), carries_events))
    held_until_ = std::max({held_until_, recovery_end_, now + kRejoinTime});
  for (const Port port : peer.ports()) probe({id, port});
}

void Controller::leave(Connection& connection, std::string why, Instant now) {
  connection.fault = std::move(why);
  if (!std::exchange(connection.joined, false)) return;
  const SwitchId id = *connection.peer.id();
  for (auto at = hosts_.lower_bound({id, 0}); at != hosts_.end() && at->first.at == id;)
    forget_host(at++->first, "its switch has gone");
  switches_.erase(id);
  topology_.remove_switch(id);
  log::warning("switch {:016x} left", id);
  hold(now);
}

void Controller::on_port(Place place, bool up) {
  if (switches_.at(place.at)->peer.ports().contains(place.port) && up) return probe(place);
  topology_.port_down(place);
  forget_host(place, "its port is down");
}

void Controller::on_frame(Place place, std::string_view bytes) {
  const std::optional<Frame> frame = read_frame(bytes);
  if (!frame || frame->to.ip != kControllerAddress || frame->port != settings_.port) return;
  const std::optional<Opened> opened = seal_.open(frame->payload);
  const std::optional<Packet> packet = opened ? read_packet(opened->body) : std::nullopt;
  if (!packet) {
    ++refused_datagrams_;
    return log::warning(
        "refused a datagram from {} on port {} of switch {:016x}: it has another key or version",
        to_text(frame->from.ip), place.port, place.at);
  }
  if (const auto* request = std::get_if<Request>(&*packet))
    on_request(place, frame->from, opened->stream, *request);
  if (const auto* sent = std::get_if<Probe>(&*packet); sent && opened->stream == seal_.stream())
    on_probe(place, *sent);
}

void Controller::on_probe(Place place, const Probe& sent) {
  if (sent.round + Topology::kSilentRounds < round_) return;
  if (topology_.saw_probe(sent.from, place, round_)) probe(place);
  if (topology_.leads_to_a_switch(place)) forget_host(place, "its port leads to another switch");
}

void Controller::probe(Place from) { send(from, multicast_station(kControllerAddress), Probe{from, round_}); }

void Controller::send(Place from, const Station& to, const Packet& packet) {
  const std::string sealed = seal_.close(write_packet(packet));
  switches_.at(from.at)->peer.send_frame(from.port, write_frame({kController, to, settings_.port, sealed}));
}

void Controller::start_round(Instant now) {
  if (std::exchange(caught_up_, false)) ++round_;
  next_round_ = now + kSecond;
  for (auto& [id, connection] : connections_) {
    if (connection.fault) continue;
    if (const Result<> alive = connection.peer.start_round(); !alive)
      leave(connection, alive.error().message, now);
  }
  for (auto at = hosts_.begin(); at != hosts_.end();) {
    const auto& [place, host] = *at++;
    if (host.round + kSilentHostRounds < round_) forget_host(place, "it has gone silent");
  }
  topology_.expire(round_);
  for (const auto& [id, connection] : switches_)
    for (const Port port : connection->peer.ports()) probe({id, port});
}

Instant Controller::advance(Instant now) {
  if (now >= next_round_) start_round(now);
  if (topology_.take_changed() && stage_ != Stage::kHeld &&
      build_trees(topology_.graph(), settings_.trees) != router_.trees())
    hold(now);
  proceed(now);
  if (std::exchange(news_for_all_, false))
    for (const auto& [place, host] : hosts_) tell(place, host);
  return stage_ == Stage::kHeld && held_until_ > now ? std::min(held_until_, next_round_) : next_round_;
}

}  // namespace weir::fabric
