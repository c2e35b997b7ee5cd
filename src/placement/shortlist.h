#pragma once

#include "placement/overlay.h"

namespace weir::placement {

// Decides which candidate to probe next. Coordinates err alike for nodes that lie close together, so each
// probe corrects the estimates of the candidates around it (a Gaussian process), and the next probe goes
// where the cost could plausibly be lowest. So probes are not spent on many machines of one site.
class Shortlist {
 public:
  // `views` are those of the springs' ends, whose own measurements replace predictions.
  Shortlist(std::span<const Spring> springs, std::span<const View* const> views, std::span<const Peer> peers);

  // Gives each candidate once.
  std::optional<Peer> take_next();
  void strike(NodeId node);
  void on_probed(const Peer& peer, double usage);

 private:
  struct Candidate {
    Peer peer;
    double usage = 0;  // The estimate, and its variance in two parts.
    double shared_variance = 0;
    double own_variance = 0;
    double deviation = 0;  // Of the shared part, before any probe.
    double load_cost = 0;
    std::vector<double> factors;  // Its row of the covariance's Cholesky factor: a column for each probe.
    bool taken = false;

    double hope() const;
  };
  std::vector<Candidate> candidates_;
  double reach_ = 0;  // The distance over which errors are alike.
};

}  // namespace weir::placement
