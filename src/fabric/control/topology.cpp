#include "fabric/control/topology.h"

namespace weir::fabric {

void Topology::add_switch(SwitchId id) { changed_ |= heard_.try_emplace(id).second; }

void Topology::remove_switch(SwitchId id) {
  changed_ |= heard_.erase(id) != 0;
  for (auto& [other, ports] : heard_)
    std::erase_if(ports, [&](const auto& port) { return port.second.from.at == id; });
}

bool Topology::saw_probe(Place from, Place to, std::uint64_t round) {
  if (from.at == to.at || !heard_.contains(from.at)) return false;
  const auto [at, is_new] = heard_.at(to.at).try_emplace(to.port);
  const bool news = is_new || at->second.from != from;
  at->second = {from, round};
  changed_ |= news;
  return news;
}

void Topology::port_down(Place place) { changed_ |= heard_.at(place.at).erase(place.port) != 0; }

void Topology::expire(std::uint64_t round) {
  for (auto& [id, ports] : heard_)
    changed_ |= std::erase_if(
                    ports, [&](const auto& port) { return port.second.round + kSilentRounds < round; }) != 0;
}

bool Topology::is_link(Place place) const {
  const std::map<Port, Heard>& here = heard_.at(place.at);
  const auto forth = here.find(place.port);
  if (forth == here.end()) return false;
  const std::map<Port, Heard>& there = heard_.at(forth->second.from.at);
  const auto back = there.find(forth->second.from.port);
  return back != there.end() && back->second.from == place;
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
