#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <vector>

namespace weir::fabric {

using SwitchId = std::uint64_t;  // OpenFlow's datapath id.
using Port = std::uint32_t;

struct Place {
  SwitchId at = 0;
  Port port = 0;

  auto operator<=>(const Place&) const = default;
};

// Every switch, with the far end of each of its links. A link is listed from both ends.
using Graph = std::map<SwitchId, std::map<Port, Place>>;

// `count` spanning forests, which depend on nothing but the graph. Each connected part has trees of shortest
// paths from its most central switches, and a later tree prefers links that the earlier ones left idle.
std::vector<Graph> build_trees(const Graph& graph, int count);

}  // namespace weir::fabric
