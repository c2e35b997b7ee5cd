#pragma once

#include <array>

#include "fabric/routing/budget.h"
#include "fabric/routing/router.h"

namespace weir::bench {

// The controller's router on two core switches, two pods of four and eight hosts, with the flows that result.
class FatTree {
 public:
  static constexpr std::size_t kHosts = 8;

  struct Journey {
    std::size_t links = 0;
    std::array<bool, kHosts> reached{};
  };

  explicit FatTree(std::size_t budget) : budget_(budget) {
    for (const fabric::SwitchId core : {1, 2})
      for (const fabric::SwitchId aggregation : {3, 4, 5, 6}) link(core, aggregation);
    for (const fabric::SwitchId aggregation : {3, 4, 5, 6})
      for (const fabric::SwitchId edge : {7, 8}) link(aggregation, edge + (aggregation > 4 ? 2 : 0));
    router_.set_trees(fabric::build_trees(graph_, 1));
    for (std::size_t host = 0; host < kHosts; ++host) router_.put_host(place_of(host), true);
    router_.reroute();
  }

  // Links on the shortest way between two hosts.
  static std::size_t distance(std::size_t a, std::size_t b) {
    return a == b ? 0 : a / 2 == b / 2 ? 2 : a / 4 == b / 4 ? 4 : 6;
  }

  // Links on the smallest tree that joins these hosts.
  static std::size_t least_links(const std::vector<std::size_t>& hosts) {
    std::size_t links = 0;
    for (const std::size_t per_group : {1, 2, 4}) {
      std::set<std::size_t> groups;
      for (const std::size_t host : hosts) groups.insert(host / per_group);
      if (groups.size() > 1) links += groups.size();
    }
    return links;
  }

  // As a node and then the controller take it. Returns how many flows change.
  std::size_t subscribe(std::size_t host, const std::vector<fabric::Prefix>& cover) {
    fabric::FlowTable& own = nodes_[host];
    for (const fabric::Prefix prefix : cover) own.add(prefix, 0);
    own.fit(fabric::budget_of_node(budget_));
    for (const fabric::Prefix prefix : own.take_changes())
      own.flow_at(prefix) ? router_.subscribe(place_of(host), prefix)
                          : router_.unsubscribe(place_of(host), prefix);
    std::size_t changes = 0;
    for (const auto& [id, links] : graph_) {
      fabric::FlowTable& table = router_.table(id);
      table.fit(fabric::budget_for_events(budget_, 1));
      auto& installed = flows_[id];
      for (const fabric::Prefix prefix : table.take_changes()) {
        const fabric::Ports* ports = table.flow_at(prefix);
        changes += ports ? std::exchange(installed[prefix], *ports) != *ports : installed.erase(prefix);
      }
    }
    return changes;
  }

  Journey send(std::size_t from, fabric::Prefix event) {
    return follow(from, [&](fabric::SwitchId id) {
      for (int length = event.length; length >= 0; --length)
        if (const auto flow = flows_[id].find(event.truncated(length)); flow != flows_[id].end())
          return flow->second;
      return fabric::Ports{};
    });
  }
  // Along the tree to every host, and over no link that leads to none.
  Journey flood(std::size_t from) {
    return follow(from, [&](fabric::SwitchId id) { return router_.ports_of(id, 0); });
  }

  std::size_t most_flows() const {
    std::size_t most = 0;
    for (const auto& [id, flows] : flows_) most = std::max(most, flows.size());
    return most;
  }

 private:
  static constexpr fabric::Port kFirstHostPort = 100;

  static fabric::Place place_of(std::size_t host) {
    return {7 + host / 2, static_cast<fabric::Port>(kFirstHostPort + host)};
  }

  void link(fabric::SwitchId a, fabric::SwitchId b) {
    graph_[a][static_cast<fabric::Port>(b)] = {b, static_cast<fabric::Port>(a)};
    graph_[b][static_cast<fabric::Port>(a)] = {a, static_cast<fabric::Port>(b)};
  }

  template <typename PortsAt>
  Journey follow(std::size_t from, PortsAt ports_at) const {
    Journey journey{.links = 1};
    for (std::vector<fabric::Place> arrivals{place_of(from)}; !arrivals.empty();) {
      const fabric::Place in = arrivals.back();
      arrivals.pop_back();
      for (const fabric::Port port : ports_at(in.at)) {
        if (port == in.port) continue;
        ++journey.links;
        if (port >= kFirstHostPort)
          journey.reached[port - kFirstHostPort] = true;
        else
          arrivals.push_back(graph_.at(in.at).at(port));
      }
    }
    return journey;
  }

  std::size_t budget_;
  fabric::Graph graph_;
  fabric::Router router_{1};
  std::array<fabric::FlowTable, kHosts> nodes_;
  std::map<fabric::SwitchId, std::map<fabric::Prefix, fabric::Ports>> flows_;
};

}  // namespace weir::bench
