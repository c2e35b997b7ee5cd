#include "placement/simulation/plain_relaxation.h"

#include <limits>

#include "placement/simulation/workload.h"
#include "placement/surveyor.h"

namespace weir::placement {
namespace {

constexpr std::size_t kAxes = 3, kSamples = 1000;
constexpr float kGain = 0.25;

}  // namespace

PlainRelaxation::PlainRelaxation(const Matrix& matrix, std::uint64_t seed)
    : matrix_(matrix), nodes_(matrix.size()), random_(seed) {
  std::vector<std::vector<NodeId>> neighbours(matrix.size());
  for (NodeId id = 0; id < matrix.size(); ++id) {
    std::vector<NodeId> answering;
    for (NodeId other = 0; other < matrix.size(); ++other) {
      if (other != id && matrix.sample(id, other) > 0) answering.push_back(other);
    }
    std::ranges::sample(answering, std::back_inserter(neighbours[id]), kMaxNeighbours, random_);
  }
  for (std::size_t sample = 0; sample < kSamples; ++sample) {
    for (NodeId id = 0; id < matrix.size(); ++id) {
      if (neighbours[id].empty()) continue;
      const NodeId other = neighbours[id][random_() % neighbours[id].size()];
      update(nodes_[id], nodes_[other], matrix.sample(id, other));
    }
  }
}

void PlainRelaxation::update(Peer& node, const Peer& other, float round_trip) {
  const float length = distance(node.position, other.position);
  const float weight = kGain * node.error / (node.error + other.error);
  node.error =
      std::max(1e-6F, weight * std::abs(length - round_trip) / round_trip + (1 - weight) * node.error);
  for (std::size_t axis = 0; axis < kAxes; ++axis) {
    const float away = length > 0 ? (node.position[axis] - other.position[axis]) / length
                                  : std::uniform_real_distribution<float>(-1, 1)(random_);
    node.position[axis] += weight * (round_trip - length) * away;
  }
}

NodeId PlainRelaxation::place(const Demand& query) const {
  std::vector<Flow> flows = query.inputs;
  flows.insert(flows.end(), query.outputs.begin(), query.outputs.end());
  double total = 0;
  for (const Flow& flow : flows) total += flow.rate;
  Position ideal{};
  for (const Flow& flow : flows) {
    for (std::size_t axis = 0; axis < kAxes; ++axis)
      ideal[axis] += static_cast<float>(flow.rate / total) * nodes_[flow.node].position[axis];
  }
  std::pair<float, NodeId> nearest{std::numeric_limits<float>::infinity(), query.outputs.front().node};
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    const float away = distance(nodes_[id].position, ideal);
    if (away < nearest.first && std::isfinite(usage_at(query, id, matrix_))) nearest = {away, id};
  }
  return nearest.second;
}

}  // namespace weir::placement
