#pragma once

#include <cstdint>
#include <vector>

namespace weir::elastic {

// Throughout this folder, times are in seconds, rates in rows a second and frequencies in GHz.

struct GroupLoad {
  double rows = 0;  // Handled during the step.
  double busy = 0;  // The time that they took.
  int owner = 0;    // The replica that has the group now, or that it is on its way to.
};

// One step in the life of one keyed operator.
struct Measurement {
  double step = 1;      // Its length.
  double arrivals = 0;  // Rows that came, handled or not.
  // Variance over the squared mean: 0 for clockwork, 1 for a Poisson process, more for bursts.
  double gap_variation = 1;
  double service_variation = 1;
  double latency = 0;  // The mean over the rows handled.
  double backlog = 0;  // Rows that wait at the end of the step.
  int replicas = 1;
  double frequency = 0;           // 0 for the highest.
  std::vector<GroupLoad> groups;  // As many in every step.
};

struct Move {
  int group = 0;
  int to = 0;

  bool operator==(const Move&) const = default;
};

}  // namespace weir::elastic
