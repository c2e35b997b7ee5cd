#include "placement/simulation/workload.h"

#include <limits>

namespace weir::placement {
namespace {

constexpr double kProducerRate = 2000;
constexpr int kMostDraws = 10'000;

}  // namespace

Result<Demand> draw_query(const Workload& workload, const Matrix& matrix, std::mt19937_64& random) {
  for (int draw = 0; draw < kMostDraws; ++draw) {
    std::vector<NodeId> ends;
    while (ends.size() <= workload.producers) {
      const auto node = static_cast<NodeId>(random() % matrix.size());
      if (ends.size() >= matrix.size() || std::ranges::count(ends, node) == 0) ends.push_back(node);
    }
    Demand query;
    for (std::size_t i = 1; i < ends.size(); ++i) query.inputs.push_back({ends[i], kProducerRate});
    query.outputs = {
        {ends[0], workload.selectivity * kProducerRate * static_cast<double>(workload.producers)}};
    if (std::isfinite(usage_at(query, ends[0], matrix) + usage_at(query, ends[1], matrix))) return query;
  }
  return fail("too many round trips are missing: no {} nodes were found that reach each other",
              std::min(matrix.size(), workload.producers + 1));
}

double usage_at(std::span<const Flow> flows, NodeId host, const Matrix& matrix) {
  double usage = 0;
  for (const Flow& flow : flows) usage += flow.rate * matrix.round_trip(flow.node, host);
  return usage;
}

double usage_at(const Demand& query, NodeId host, const Matrix& matrix) {
  return usage_at(query.inputs, host, matrix) + usage_at(query.outputs, host, matrix);
}

NodeId optimal_host(const Demand& query, const Matrix& matrix) {
  std::pair<double, NodeId> best{std::numeric_limits<double>::infinity(), 0};
  for (NodeId node = 0; node < matrix.size(); ++node)
    best = std::min(best, {usage_at(query, node, matrix), node});
  return best.second;
}

double delay_stretch(const Demand& query, NodeId host, const Matrix& matrix) {
  const NodeId consumer = query.outputs.front().node;
  double to_host = 0, direct = 0;
  for (const Flow& input : query.inputs) {
    to_host = std::max(to_host, matrix.round_trip(input.node, host));
    direct = std::max(direct, matrix.round_trip(input.node, consumer));
  }
  return (to_host + matrix.round_trip(host, consumer)) / direct;
}

}  // namespace weir::placement
