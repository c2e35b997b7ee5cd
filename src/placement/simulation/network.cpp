#include "placement/simulation/network.h"

namespace weir::placement {

SimulatedNetwork::SimulatedNetwork(const Matrix& matrix, std::uint64_t seed)
    : matrix_(&matrix), random_(seed) {
  for (NodeId id = 0; id < matrix.size(); ++id)
    nodes_.push_back({Surveyor(id, static_cast<std::uint32_t>(random_()))});
}

void SimulatedNetwork::survey(std::size_t steps) {
  for (; steps > 0; --steps) {
    for (Node& node : nodes_) {
      if (!node.gone) node.surveyor.step(*this);
    }
  }
}

std::size_t SimulatedNetwork::most_measured() const {
  std::size_t most = 0;
  for (const Node& node : nodes_) most = std::max(most, node.measured.size());
  return most;
}

std::optional<Contact> SimulatedNetwork::ping(const Peer& caller, NodeId node) {
  ++work_.pings;
  const float sample = matrix_->sample(caller.id, node);
  if (nodes_[node].gone || sample == 0) return std::nullopt;
  std::vector<NodeId>& measured = nodes_[caller.id].measured;
  if (std::ranges::find(measured, node) == measured.end()) measured.push_back(node);
  nodes_[node].surveyor.on_ping(caller);
  return Contact{peer(node), sample};
}

std::optional<View> SimulatedNetwork::view(NodeId node) {
  ++work_.views;
  if (nodes_[node].gone) return std::nullopt;
  return nodes_[node].surveyor.view();
}

std::optional<std::vector<double>> SimulatedNetwork::probe(NodeId candidate, std::span<const NodeId> ends) {
  ++work_.probes;
  if (nodes_[candidate].gone) return std::nullopt;
  std::vector<double> round_trips;
  for (const NodeId end : ends) {
    round_trips.push_back(matrix_->round_trip(candidate, end));
    if (nodes_[end].gone || std::isinf(round_trips.back())) return std::nullopt;
  }
  return round_trips;
}

}  // namespace weir::placement
