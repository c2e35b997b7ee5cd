#include "fabric/control/topology.h"

#include "base/log.h"

namespace weir::fabric {

void Topology::add_switch(SwitchId id) { changed_ |= heard_.try_emplace(id).second; }

template <typename Gone>
void Topology::forget_probes(Gone gone) {
  for (auto& [id, ports] : heard_)
    changed_ |= std::erase_if(ports, [&](const auto& port) { return gone(port.second); }) != 0;
}

void Topology::remove_switch(SwitchId id) {
  changed_ |= heard_.erase(id) != 0;
  forget_probes([&](const Heard& heard) { return !heard.shared && heard.from.at == id; });
}

bool Topology::saw_probe(Place from, Place to, std::uint64_t round) {
  if (from == to || !heard_.contains(from.at)) return false;
  const auto [at, is_new] = heard_.at(to.at).try_emplace(to.port, Heard{from});
  Heard& heard = at->second;
  heard.round = round;
  changed_ |= is_new;
  if (heard.from != from && !std::exchange(heard.shared, true)) {
    log::warning("port {} of switch {:016x} is not used: it leads to more than one other port", to.port,
                 to.at);
    changed_ = true;
  }
  return is_new;
}

void Topology::port_down(Place place) {
  changed_ |= heard_.at(place.at).erase(place.port) != 0;
  forget_probes([&](const Heard& heard) { return !heard.shared && heard.from == place; });
}

void Topology::expire(std::uint64_t round) {
  forget_probes([&](const Heard& heard) { return heard.round + kSilentRounds < round; });
}

bool Topology::is_link(Place place) const {
  const std::map<Port, Heard>& here = heard_.at(place.at);
  const auto forth = here.find(place.port);
  if (forth == here.end() || forth->second.shared || forth->second.from.at == place.at) return false;
  const std::map<Port, Heard>& there = heard_.at(forth->second.from.at);
  const auto back = there.find(forth->second.from.port);
  return back != there.end() && !back->second.shared && back->second.from == place;
}

Graph Topology::graph() const {
  Graph graph;
  for (const auto& [id, ports] : heard_) {
    std::map<Port, Place>& links = graph[id];
    for (const auto& [port, heard] : ports)
      if (is_link({id, port})) links[port] = heard.from;
  }
  return graph;
}

}  // namespace weir::fabric
