#include "fabric/routing/trees.h"

#include <algorithm>

namespace weir::fabric {
namespace {

using Distances = std::map<SwitchId, std::size_t>;

Distances distances_from(const Graph& graph, SwitchId root) {
  Distances distances{{root, 0}};
  std::vector<SwitchId> queue{root};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const std::size_t further = distances[queue[next]] + 1;
    for (const auto& [port, peer] : graph.at(queue[next]))
      if (distances.emplace(peer.at, further).second) queue.push_back(peer.at);
  }
  return distances;
}

std::vector<SwitchId> most_central_first(const Graph& graph, const Distances& part) {
  std::vector<std::pair<std::size_t, SwitchId>> ranked;
  for (const auto& [id, unused] : part) {
    std::size_t total = 0;
    for (const auto& [other, distance] : distances_from(graph, id)) total += distance;
    ranked.emplace_back(total, id);
  }
  std::ranges::sort(ranked);
  std::vector<SwitchId> ids;
  for (const auto& [total, id] : ranked) ids.push_back(id);
  return ids;
}

void grow(const Graph& graph, SwitchId root, std::map<Place, int>& uses, Graph& tree) {
  const Distances distances = distances_from(graph, root);
  tree.try_emplace(root);
  for (const auto& [id, distance] : distances) {
    if (id == root) continue;
    // Ties go to the lowest parent, so that neighbours share one and the way between them stays short.
    std::vector<std::tuple<int, Place, Port>> ways_up;
    for (const auto& [port, peer] : graph.at(id))
      if (distances.at(peer.at) < distance) ways_up.emplace_back(uses[peer], peer, port);
    const auto [used, parent, port] = std::ranges::min(ways_up);
    tree[id][port] = parent;
    tree[parent.at][parent.port] = {id, port};
    ++uses[parent];
    ++uses[{id, port}];
  }
}

}  // namespace

std::vector<Graph> build_trees(const Graph& graph, int count) {
  std::vector<Graph> trees(count);
  std::map<Place, int> uses;
  for (const auto& [id, links] : graph) {
    if (trees[0].contains(id)) continue;
    const std::vector<SwitchId> roots = most_central_first(graph, distances_from(graph, id));
    for (std::size_t t = 0; t < trees.size(); ++t) grow(graph, roots[t % roots.size()], uses, trees[t]);
  }
  return trees;
}

}  // namespace weir::fabric
