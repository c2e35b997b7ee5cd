#pragma once

#include "placement/placer.h"

namespace weir::placement {

// A partial aggregate: it takes some of an operator's inputs, and sends it summaries.
struct Part {
  NodeId node = 0;
  std::vector<Flow> inputs;
  double summary_rate = 0;
};

struct Decomposition {
  std::vector<Part> parts;
  std::vector<Flow> direct;  // Inputs that still send rows.
  NodeId root = 0;
  double usage = 0;
};

// Gives a partial to each cluster of sources that lies far from the operator. Load counts as distance, so
// an overloaded host is far from all of them. `summary_rate` is the most that one partial sends. Nothing
// unless it is clearly cheaper than the operator as it is placed in `whole`.
std::optional<Decomposition> decompose(const Demand& demand, const Offer& whole, double summary_rate,
                                       Overlay& overlay);

// For a source that decides alone: whether its operator is far enough, or loaded enough, to be sent
// summaries. It takes more to start than to go on.
bool is_worth_summarising(double round_trip, double host_load, bool summarising);

}  // namespace weir::placement
