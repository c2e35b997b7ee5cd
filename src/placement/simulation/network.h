#pragma once

#include "placement/simulation/matrix.h"
#include "placement/surveyor.h"

namespace weir::placement {

// A Surveyor for each row of a matrix. Placement learns of the matrix only through the Overlay's calls,
// which are counted.
class SimulatedNetwork : public Overlay {
 public:
  struct Work {
    std::uint64_t pings = 0;
    std::uint64_t views = 0;
    std::uint64_t probes = 0;
  };

  SimulatedNetwork(const Matrix& matrix, std::uint64_t seed);

  // Every node takes this many steps, in turn.
  void survey(std::size_t steps);
  void change_to(const Matrix& matrix) { matrix_ = &matrix; }
  void remove(NodeId node) { nodes_[node].gone = true; }
  void set_load(NodeId node, double load) { nodes_[node].surveyor.set_load(load); }

  const Peer& peer(NodeId node) const { return nodes_[node].surveyor.self(); }
  const Work& work() const { return work_; }
  // The most nodes that any one has ever had an answer to a ping from.
  std::size_t most_measured() const;

  std::optional<Contact> ping(const Peer& caller, NodeId node) override;
  std::optional<View> view(NodeId node) override;
  std::optional<std::vector<double>> probe(NodeId candidate, std::span<const NodeId> ends) override;
  std::optional<NodeId> stranger() override { return random_() % nodes_.size(); }

 private:
  struct Node {
    Surveyor surveyor;
    std::vector<NodeId> measured;
    bool gone = false;
  };
  const Matrix* matrix_;
  std::vector<Node> nodes_;
  std::mt19937_64 random_;
  Work work_;
};

}  // namespace weir::placement
