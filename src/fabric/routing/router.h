#pragma once

#include "fabric/routing/flow_table.h"

namespace weir::fabric {

// Works out what every switch should do, from the trees and the hosts on them. A host is known by its place.
// An event's first bits choose its tree, and a host's prefixes go to the switches that lie between it and
// another host that advertises.
class Router {
 public:
  explicit Router(int trees);

  // These three take effect with reroute(), which changes only the hops that differ.
  void set_trees(std::vector<Graph> trees);
  void put_host(Place host, bool advertises);
  void remove_host(Place host);
  void reroute();

  // A repeat changes nothing.
  void subscribe(Place host, Prefix prefix);
  void unsubscribe(Place host, Prefix prefix);

  const std::vector<Graph>& trees() const { return trees_; }
  std::size_t tree_of(Prefix prefix) const { return tree_bits_ == 0 ? 0 : prefix.bits >> (64 - tree_bits_); }
  std::size_t prefixes_of(Place host) const { return hosts_.at(host).prefixes.size(); }
  FlowTable& table(SwitchId id) { return tables_.try_emplace(id, tree_bits_).first->second; }
  // The ports by which any event of that tree may leave the switch.
  Ports ports_of(SwitchId id, std::size_t tree) const;

 private:
  struct Host {
    bool advertises = false;
    std::set<Prefix> prefixes;
    std::vector<std::vector<Place>> hops;  // By tree, and in order: the ports that lead to it.
  };

  bool trace(const Graph& tree, Place toward, const std::set<Place>& publishers,
             std::vector<Place>& hops) const;
  void move(Host& host, std::size_t tree, std::vector<Place> hops);
  template <typename Visit>
  void for_each_piece(Prefix prefix, Visit visit) const;

  int tree_bits_;
  std::vector<Graph> trees_;
  std::map<Place, Host> hosts_;
  std::map<SwitchId, FlowTable> tables_;
  std::vector<std::map<Place, int>> hosts_behind_;  // By tree.
  bool stale_ = false;
};

}  // namespace weir::fabric
