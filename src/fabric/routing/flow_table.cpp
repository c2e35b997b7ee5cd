#include "fabric/routing/flow_table.h"

#include "base/check.h"

namespace weir::fabric {
namespace {

// Returns whether the port came or went.
bool count(std::vector<std::pair<Port, int>>& counts, Port port, int by) {
  auto at = std::ranges::lower_bound(counts, std::pair(port, 0));
  const bool is_new = at == counts.end() || at->first != port;
  if (is_new) at = counts.insert(at, {port, 0});
  at->second += by;
  WEIR_CHECK(at->second >= 0);
  if (at->second > 0) return is_new;
  counts.erase(at);
  return true;
}

}  // namespace

void FlowTable::change(Prefix prefix, Port port, int by) {
  WEIR_CHECK(prefix.length >= shortest_);
  const auto at = wanted_.try_emplace(prefix).first;
  const bool matters = count(at->second, port, by);
  if (at->second.empty()) wanted_.erase(at);
  if (matters) adjust(coarsened(prefix), {{port, 1}}, by);
}

Prefix FlowTable::coarsened(Prefix prefix) const {
  const Prefix cell = prefix.truncated(first_whole_.length);
  return cell.bits < first_whole_.bits ? prefix.truncated(first_whole_.length + 1) : cell;
}

// A node counts the wanted prefixes that have each port.
void FlowTable::adjust(Prefix prefix, const Counts& counts, int sign) {
  const auto [at, is_new] = nodes_.try_emplace(prefix);
  bool matters = false;
  for (const auto& [port, times] : counts) matters |= count(at->second.own, port, sign * times);
  if (!matters) return;
  const Ports& inherited = inherited_by(prefix);
  if (is_new) {
    at->second.ports = inherited;
    by_length_.insert(prefix);
  }
  refresh(at, inherited);
  if (!at->second.own.empty()) return;
  nodes_.erase(at);
  by_length_.erase(prefix);
}

const Ports& FlowTable::inherited_by(Prefix prefix) const {
  static const Ports none;
  for (auto after = nodes_.lower_bound(prefix); after != nodes_.begin();) {
    const auto& [before, node] = *std::prev(after);
    if (before.covers(prefix)) return node.ports;
    after = nodes_.upper_bound(before.shared_with(prefix));
  }
  return none;
}

// Returns the first node that `at` does not cover.
FlowTable::Nodes::iterator FlowTable::refresh(Nodes::iterator at, const Ports& inherited) {
  auto& [prefix, node] = *at;
  Ports ports = inherited;
  for (const auto& [port, times] : node.own) {
    const auto place = std::ranges::lower_bound(ports, port);
    if (place == ports.end() || *place != port) ports.insert(place, port);
  }
  const bool has_flow = ports.size() > inherited.size(), differs = ports != node.ports;
  if (has_flow != node.has_flow || (has_flow && differs)) changed_.insert(prefix);
  flows_ = flows_ + has_flow - node.has_flow;
  node.has_flow = has_flow;
  if (!differs) return nodes_.upper_bound(prefix.last());
  node.ports = std::move(ports);
  for (++at; at != nodes_.end() && prefix.covers(at->first);) at = refresh(at, node.ports);
  return at;
}

void FlowTable::join(Prefix cell) {
  for (const bool upper : {false, true}) {
    const auto half = nodes_.find(cell.child(upper));
    if (half == nodes_.end()) continue;
    const Counts moved = half->second.own;
    adjust(cell, moved, 1);
    adjust(cell.child(upper), moved, -1);
  }
  first_whole_ = cell;
}

void FlowTable::split(Prefix cell) {
  for (const bool upper : {false, true}) {
    const Prefix half = cell.child(upper);
    Counts moved;
    for (auto at = wanted_.lower_bound(half); at != wanted_.end() && half.covers(at->first); ++at)
      for (const auto& [port, times] : at->second) count(moved, port, 1);
    if (moved.empty()) continue;
    adjust(half, moved, 1);
    adjust(cell, moved, -1);
  }
  first_whole_ = {cell.bits + 1, cell.length};
}

void FlowTable::fit(std::size_t budget) {
  while (is_coarsened() && flows_ <= budget) {
    const auto next = by_length_.lower_bound(first_whole_);
    if (next == by_length_.end() || next->length == 64)
      first_whole_ = {0, 64};
    else
      split(*next);
  }
  while (flows_ > budget && by_length_.rbegin()->length > shortest_) join(by_length_.rbegin()->parent());
}

const Ports* FlowTable::flow_at(Prefix prefix) const {
  const auto found = nodes_.find(prefix);
  return found != nodes_.end() && found->second.has_flow ? &found->second.ports : nullptr;
}

std::vector<Prefix> FlowTable::flows() const {
  std::vector<Prefix> prefixes;
  for (const auto& [prefix, node] : nodes_)
    if (node.has_flow) prefixes.push_back(prefix);
  return prefixes;
}

}  // namespace weir::fabric
