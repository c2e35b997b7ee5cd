#include "fabric/routing/router.h"

#include <iterator>

namespace weir::fabric {
namespace {

std::vector<Place> without(const std::vector<Place>& all, const std::vector<Place>& some) {
  std::vector<Place> rest;
  std::ranges::set_difference(all, some, std::back_inserter(rest));
  return rest;
}

}  // namespace

Router::Router(int trees)
    : tree_bits_(std::countr_zero(static_cast<unsigned>(trees))), trees_(trees), hosts_behind_(trees) {}

// A prefix that spans several trees is one piece in each.
template <typename Visit>
void Router::for_each_piece(Prefix prefix, Visit visit) const {
  for (std::size_t tree = tree_of(prefix); tree <= tree_of(prefix.last()); ++tree)
    visit(tree, prefix.length >= tree_bits_ ? prefix : Prefix{tree << (64 - tree_bits_), tree_bits_});
}

void Router::set_trees(std::vector<Graph> trees) {
  trees_ = std::move(trees);
  stale_ = true;
}

void Router::put_host(Place place, bool advertises) {
  const auto [at, is_new] = hosts_.try_emplace(place);
  at->second.hops.resize(trees_.size());
  stale_ |= std::exchange(at->second.advertises, advertises) != advertises || is_new;
}

void Router::remove_host(Place place) {
  for (std::size_t tree = 0; tree < trees_.size(); ++tree) move(hosts_.at(place), tree, {});
  hosts_.erase(place);
  stale_ = true;
}

// Adds `toward` and the hops beyond it, if a publisher's events would come that way.
bool Router::trace(const Graph& tree, Place toward, const std::set<Place>& publishers,
                   std::vector<Place>& hops) const {
  bool needed = false;
  for (auto at = publishers.lower_bound({toward.at, 0});
       !needed && at != publishers.end() && at->at == toward.at; ++at)
    needed = *at != toward;
  for (const auto& [port, peer] : tree.at(toward.at))
    if (port != toward.port) needed |= trace(tree, peer, publishers, hops);
  if (needed) hops.push_back(toward);
  return needed;
}

void Router::reroute() {
  if (!std::exchange(stale_, false)) return;
  std::set<Place> publishers;
  for (const auto& [place, host] : hosts_)
    if (host.advertises) publishers.insert(place);
  for (auto& [place, host] : hosts_) {
    for (std::size_t tree = 0; tree < trees_.size(); ++tree) {
      std::vector<Place> hops;
      if (trees_[tree].contains(place.at)) trace(trees_[tree], place, publishers, hops);
      std::ranges::sort(hops);
      move(host, tree, std::move(hops));
    }
  }
  std::erase_if(tables_, [&](const auto& entry) { return !trees_[0].contains(entry.first); });
}

void Router::move(Host& host, std::size_t tree, std::vector<Place> hops) {
  const std::vector<Place> added = without(hops, host.hops[tree]), removed = without(host.hops[tree], hops);
  if (added.empty() && removed.empty()) return;
  host.hops[tree] = std::move(hops);
  for (const Place hop : added) ++hosts_behind_[tree][hop];
  for (const Place hop : removed)
    if (--hosts_behind_[tree][hop] == 0) hosts_behind_[tree].erase(hop);
  for (const Prefix prefix : host.prefixes) {
    for_each_piece(prefix, [&](std::size_t its_tree, Prefix piece) {
      if (its_tree != tree) return;
      for (const Place hop : added) table(hop.at).add(piece, hop.port);
      for (const Place hop : removed) table(hop.at).remove(piece, hop.port);
    });
  }
}

void Router::subscribe(Place place, Prefix prefix) {
  Host& host = hosts_.at(place);
  if (!host.prefixes.insert(prefix).second) return;
  for_each_piece(prefix, [&](std::size_t tree, Prefix piece) {
    for (const Place hop : host.hops[tree]) table(hop.at).add(piece, hop.port);
  });
}

void Router::unsubscribe(Place place, Prefix prefix) {
  Host& host = hosts_.at(place);
  if (host.prefixes.erase(prefix) == 0) return;
  for_each_piece(prefix, [&](std::size_t tree, Prefix piece) {
    for (const Place hop : host.hops[tree]) table(hop.at).remove(piece, hop.port);
  });
}

Ports Router::ports_of(SwitchId id, std::size_t tree) const {
  Ports ports;
  const std::map<Place, int>& hops = hosts_behind_[tree];
  for (auto at = hops.lower_bound({id, 0}); at != hops.end() && at->first.at == id; ++at)
    ports.push_back(at->first.port);
  return ports;
}

}  // namespace weir::fabric
