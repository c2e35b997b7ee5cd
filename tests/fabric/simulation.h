#pragma once

#include <list>

#include "fabric/control/controller.h"
#include "fabric/node/node.h"
#include "model_switch.h"

namespace weir::fabric {

// The real controller and real nodes on model switches. Offers take a while to reach the other nodes.
class Simulation {
 public:
  static constexpr Micros kStep = 25 * kMillisecond, kOfferDelay = 150 * kMillisecond;
  static inline const std::string kKey = std::string(32, 'k');

  struct Host {
    std::string name;
    Place place;
    Station station;
    std::unique_ptr<Node> node;
    int arrivals = 0;  // Of messages.
    std::vector<std::pair<Ip6, std::string>> outbox;
    std::vector<std::string> requests;
  };

  Simulation(unsigned seed, Settings given) : random(seed), settings(std::move(given)) { start_controller(); }

  std::mt19937 random;
  Settings settings;
  Instant now = kHour;
  std::unique_ptr<Controller> controller;
  std::map<SwitchId, ModelSwitch> switches;
  std::map<Place, Place> cables;
  std::vector<Place> lan;  // Ports that an ordinary switch joins, which floods multicast.
  std::deque<Host> hosts;
  std::set<SwitchId> dead;

  void start_controller() {
    controller = std::make_unique<Controller>(settings, kKey, ++last_stream_ << 32);
    connected_.clear();
    for (const auto& [id, unused] : switches)
      if (!dead.contains(id)) connect(id);
  }
  void connect(SwitchId id) {
    switches.at(id).connect();
    if (controller && connected_.insert(id).second) controller->connect(id);
  }
  void disconnect(SwitchId id) {
    if (controller && connected_.erase(id) != 0) controller->disconnect(id, now);
  }

  void add_switch(SwitchId id) { switches.try_emplace(id, id, random); }
  Place new_port(SwitchId id) {
    auto& ports = switches.at(id).ports;
    const auto port = static_cast<Port>(ports.size() + 1);
    ports[port] = true;
    return {id, port};
  }
  void add_link(SwitchId a, SwitchId b) {
    const Place from = new_port(a), to = new_port(b);
    cables[from] = to;
    cables[to] = from;
  }
  void set_link(Place end, bool up) {
    for (const Place place : {end, cables.at(end)}) switches.at(place.at).set_port(place.port, up);
  }
  Host& add_host(SwitchId at, const Settings& own, const std::string& key = kKey) {
    const auto number = static_cast<std::uint8_t>(hosts.size() + 1);
    Host& host = hosts.emplace_back(
        Host{fmt::format("n{}", number), new_port(at), {{2, 0, 0, 0, 0, number}, {0xfd, number}}});
    host.node = std::make_unique<Node>(own, Schema::load(own).value(), key, host.name, ++last_stream_,
                                       [&host](const Ip6& to, std::string_view datagram) {
                                         host.outbox.emplace_back(to, datagram);
                                         if (to == kControllerAddress) host.requests.emplace_back(datagram);
                                         return true;
                                       });
    return host;
  }

  // Sends a datagram from a host, and fails if any link or host would get it twice.
  void send(const Host& from, const Ip6& to, std::string_view datagram) {
    std::set<Place> entered;
    enter(from.place, write_frame({from.station, multicast_station(to), settings.port, datagram}), entered);
  }
  void flush(Host& host) {
    for (const auto& [to, datagram] : std::exchange(host.outbox, {})) send(host, to, datagram);
  }

  // `pace` is how many messages a switch may take in one turn.
  void step(std::size_t pace = SIZE_MAX) {
    now += kStep;
    for (; !offers_.empty() && offers_.front().first <= now; offers_.pop_front()) {
      entries_[offers_.front().second.first] = offers_.front().second.second;
      for (Host& host : hosts) {
        auto others = entries_;
        others.erase(host.name);
        host.node->set_offers(others);
      }
    }
    for (Host& host : hosts) {
      host.node->advance(now);
      flush(host);
      if (auto offer = host.node->take_offer())
        offers_.push_back({now + kOfferDelay, {host.name, std::move(*offer)}});
    }
    for (int turn = 0; turn < 3 && controller; ++turn) exchange(pace);
  }
  void run(Micros time) {
    for (const Instant end = now + time; now < end;) step();
  }

  bool are_connected(SwitchId a, SwitchId b) const {
    std::set<SwitchId> reached{a};
    for (std::size_t round = 0; round < switches.size(); ++round) {
      for (const auto& [from, to] : cables)
        if (reached.contains(from.at) && !dead.contains(to.at) && switches.at(from.at).ports.at(from.port))
          reached.insert(to.at);
    }
    return !dead.contains(a) && reached.contains(b);
  }

 private:
  void exchange(std::size_t pace) {
    for (const SwitchId id : connected_)
      controller->receive(id, std::exchange(switches.at(id).to_controller, {}), now);
    controller->advance(now);
    for (const SwitchId id : connected_) {
      EXPECT_EQ(controller->fault(id), std::nullopt);
      switches.at(id).receive(controller->take_output(id));
      for (const auto& [port, frame] : switches.at(id).work(pace == SIZE_MAX ? pace : 1 + random() % pace)) {
        std::set<Place> entered;
        leave({id, port}, frame, entered);
      }
    }
  }

  void enter(Place place, const std::string& frame, std::set<Place>& entered) {
    if (dead.contains(place.at)) return;
    for (const auto& [port, copy] : switches.at(place.at).forward(place.port, frame))
      leave({place.at, port}, copy, entered);
  }

  void leave(Place place, const std::string& frame, std::set<Place>& entered) {
    if (std::ranges::count(lan, place) != 0) {
      ASSERT_TRUE(entered.insert(lan[0]).second) << "a loop or a duplicate";
      for (const Place other : lan)
        if (other != place) enter(other, frame, entered);
      return;
    }
    const auto cable = cables.find(place);
    ASSERT_TRUE(entered.insert(cable == cables.end() ? place : std::min(place, cable->second)).second)
        << "a loop or a duplicate";
    if (cable != cables.end()) return enter(cable->second, frame, entered);
    Host& host = *std::ranges::find(hosts, place, &Host::place);
    const Frame parsed = read_frame(frame).value();
    if (parsed.to == host.station && host.node->receive(parsed.payload, now)) ++host.arrivals;
  }

  StreamId last_stream_ = 0;
  std::set<SwitchId> connected_;
  std::map<std::string, std::string> entries_;
  std::list<std::pair<Instant, std::pair<std::string, std::string>>> offers_;
};

}  // namespace weir::fabric
