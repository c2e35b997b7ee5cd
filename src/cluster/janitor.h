#pragma once

#include "cluster/flowgraph.h"
#include "mesh/worker.h"

namespace weir::cluster {

// Erases the logs of this node's site that have long had no place in the flowgraph.
class Janitor {
 public:
  explicit Janitor(mesh::Network& network) : network_(network) {}

  void follow(std::shared_ptr<const Flowgraph> graph);

 private:
  Result<> sweep(const Flowgraph& graph, Timestamp now);

  mesh::Network& network_;
  std::mutex mutex_;
  std::shared_ptr<const Flowgraph> graph_;
  std::map<std::string, Timestamp> unused_since_;
  mesh::Worker worker_;
};

}  // namespace weir::cluster
