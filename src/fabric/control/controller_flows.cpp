#include <iterator>

#include "fabric/control/controller.h"

namespace weir::fabric {

using openflow::Exits;
using openflow::Match;

void Controller::hold(Instant now) {
  held_until_ = std::max(held_until_, now + kHoldTime);
  if (std::exchange(stage_, Stage::kHeld) == Stage::kHeld) return;
  open_ = false;
  ++epoch_;
  news_for_all_ = true;
}

// Takes each next step that no switch is holding up.
void Controller::proceed(Instant now) {
  while (std::ranges::none_of(switches_, [](const auto& entry) { return entry.second->peer.is_busy(); })) {
    caught_up_ = true;
    if (std::exchange(confirming_, false)) {
      confirm();
      if (stage_ == Stage::kHeld) hold(now);  // Word of the hold may have queued behind that batch.
    }
    if (stage_ == Stage::kHeld) {
      if (now < held_until_) return;
      router_.set_trees(build_trees(topology_.graph(), settings_.trees));
      fit_tables();
      for (const auto& [id, connection] : switches_) prune(connection->peer);
      stage_ = Stage::kPruned;
      has_changes_ = check_every_flow_ = true;
      continue;
    }
    if (!std::exchange(has_changes_, false)) return;
    fit_tables();
    for (const auto& [id, connection] : switches_) install(connection->peer);
    for (auto& [place, host] : hosts_)
      if (std::exchange(host.changed, false)) host.installing = host.serial;
    check_every_flow_ = false;
    stage_ = Stage::kSteady;
    confirming_ = true;
  }
}

void Controller::confirm() {
  if (stage_ == Stage::kSteady && !std::exchange(open_, true)) news_for_all_ = true;
  for (auto& [place, host] : hosts_)
    if (std::exchange(host.installed, host.installing) != host.installing && !news_for_all_)
      tell(place, host);
}

void Controller::fit_tables() {
  router_.reroute();
  for (const auto& [id, connection] : switches_)
    router_.table(id).fit(budget_for_events(connection->peer.budget(), settings_.trees));
}

Exits Controller::exits_at(SwitchId id, const Ports& ports) const {
  Exits exits;
  for (const Port port : ports) {
    const auto host = hosts_.find({id, port});
    exits.push_back({host == hosts_.end() ? std::nullopt : std::optional(host->second.station), port});
  }
  std::ranges::sort(exits);
  return exits;
}

FlowChange Controller::wanted_at(SwitchId id, const Match& match) {
  if (const std::optional<Prefix> prefix = layout_.prefix_of(match)) {
    const Ports* ports = router_.table(id).flow_at(*prefix);
    return {match, ports ? std::optional(exits_at(id, *ports)) : std::nullopt};
  }
  if (match == layout_.to_controller()) return {match, Exits{{std::nullopt, openflow::kControllerPort}}};
  if (match == layout_.unwanted()) return {match, Exits{}};
  for (int tree = 0; tree < settings_.trees; ++tree)
    if (match == layout_.beacons(tree)) return {match, exits_at(id, router_.ports_of(id, tree))};
  return {match, std::nullopt};
}

// Leaves of each flow only what the new trees have too.
void Controller::prune(Switch& peer) {
  std::vector<FlowChange> changes;
  for (const auto& [match, exits] : peer.flows()) {
    FlowChange& change = changes.emplace_back(wanted_at(*peer.id(), match));
    if (!change.exits) continue;
    Exits kept;
    std::ranges::set_intersection(exits, *change.exits, std::back_inserter(kept));
    change.exits = std::move(kept);
  }
  for (const FlowChange& change : changes) peer.change(change);
  peer.barrier();
}

void Controller::install(Switch& peer) {
  const SwitchId id = *peer.id();
  FlowTable& table = router_.table(id);
  std::set<Prefix> prefixes = table.take_changes();
  if (check_every_flow_) {
    for (const Prefix prefix : table.flows()) prefixes.insert(prefix);
    for (const auto& [match, exits] : peer.flows())
      if (const std::optional<Prefix> prefix = layout_.prefix_of(match)) prefixes.insert(*prefix);
    for (int tree = 0; tree < settings_.trees; ++tree) peer.change(wanted_at(id, layout_.beacons(tree)));
  }
  std::map<std::size_t, std::vector<FlowChange>> by_tree;
  for (const Prefix prefix : prefixes)
    by_tree[router_.tree_of(prefix)].push_back(wanted_at(id, layout_.events(prefix)));
  // The trees that give up flows go first, to make room for the others.
  std::multimap<std::ptrdiff_t, std::size_t> by_growth;
  for (const auto& [tree, changes] : by_tree) {
    std::ptrdiff_t growth = 0;
    for (const FlowChange& change : changes)
      growth += int{change.exits.has_value()} - int{peer.flows().contains(change.match)};
    by_growth.emplace(growth, tree);
  }
  for (const auto& [growth, tree] : by_growth)
    peer.change_events(std::move(by_tree[tree]), exits_at(id, router_.ports_of(id, tree)));
  peer.barrier();
}

}  // namespace weir::fabric
