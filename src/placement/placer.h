#pragma once

#include "placement/overlay.h"

namespace weir::placement {

inline constexpr std::size_t kMaxProbes = 16;
// A shorter path by less than this is within the noise of a local network.
inline constexpr double kLeastShortening = 2;

// A stream between an operator and a node that stays where it is.
struct Flow {
  NodeId node = 0;
  double rate = 0;
};

// All that placement knows of an operator: its measured rates.
struct Demand {
  std::vector<Flow> inputs;
  std::vector<Flow> outputs;
  std::optional<NodeId> host;  // Where it runs now.
  double load = 0;             // What it adds to its host's, so that it does not flee from itself.
  // Where an equal operator runs already. Its producers know, since they feed it.
  std::vector<NodeId> equals;
  // The load of operators that have just left its host, which no node's figure shows yet. They may have
  // gone to any candidate, so that a host's operators do not all descend on one.
  double shed = 0;
};

// A node that has been probed.
struct Offer {
  NodeId node = 0;
  double usage = 0;      // By the probe's round trips.
  double predicted = 0;  // By coordinates.
  double cost = 0;       // Usage, and the node's load.
  bool reuses = false;   // Its inputs flow there already, so only the outputs count.
};

struct Choice {
  Offer best;
  std::optional<Offer> present;  // Nothing if there is no host, or it does not reach every end.
  double rate = 0;               // Of all its flows.
  double move_round_trip = 0;    // Predicted, from the host to the best.
  std::size_t probes = 0;
};

// Relaxes the operator's springs, routes to where they balance, and probes at most `probes` nodes. Nothing
// if an end is silent, or no candidate reaches them all.
std::optional<Choice> place(const Demand& demand, Overlay& overlay, std::size_t probes = kMaxProbes);

}  // namespace weir::placement
