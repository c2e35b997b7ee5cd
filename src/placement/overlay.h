#pragma once

#include <optional>
#include <vector>

#include "placement/coordinate.h"

namespace weir::placement {

struct Contact {
  Peer peer;             // As it was when last heard from.
  float round_trip = 0;  // 0 unless it is a neighbour, and so measured.
};

// All that one node knows of the others.
struct View {
  Peer self;
  std::vector<Contact> contacts;
};

// A link's round trip, from what each of its ends has timed. 0 stands for no answer.
inline double link_round_trip(double there, double back) {
  return there > 0 && back > 0 ? (there + back) / 2 : there + back;
}

// The other nodes, as one of them reaches them. Each call is an exchange of messages, and gives nothing if
// there is no answer. The server and the simulator differ only in this.
class Overlay {
 public:
  virtual ~Overlay() = default;

  // The node that is pinged learns of the caller.
  virtual std::optional<Contact> ping(const Peer& caller, NodeId node) = 0;
  virtual std::optional<View> view(NodeId node) = 0;
  // The link_round_trip() between a candidate and each end; nothing unless it reaches them all.
  virtual std::optional<std::vector<double>> probe(NodeId candidate, std::span<const NodeId> ends) = 0;
  // Some member of the cluster, by chance.
  virtual std::optional<NodeId> stranger() = 0;
};

}  // namespace weir::placement
