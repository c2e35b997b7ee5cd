#pragma once

#include <unordered_map>

#include "placement/overlay.h"

namespace weir::placement {

// Finds the nodes near a position by asking the nearest one known for its contacts, and so on.
class Route {
 public:
  explicit Route(Overlay& overlay) : overlay_(overlay) {}

  // Asks a node unless it has been asked. Null if it is silent.
  const View* visit(NodeId node);
  void learn(View view);
  // Asks up to `hops` more nodes.
  void approach(const Position& target, std::size_t hops);

  // Every node heard of, but for the silent.
  std::vector<Peer> found() const;

 private:
  struct Known {
    Peer peer;
    bool asked = false;
    bool silent = false;
  };
  Known& note(const Peer& peer);

  Overlay& overlay_;
  std::vector<Known> known_;
  std::unordered_map<NodeId, std::size_t> index_;
  std::unordered_map<NodeId, View> views_;
};

}  // namespace weir::placement
