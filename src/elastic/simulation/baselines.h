#pragma once

#include <functional>

#include "elastic/simulation/workload.h"

namespace weir::elastic {

// What a baseline sees of its period.
struct Period {
  int replicas = 1;
  double rate = 0;
  double throughput = 0;
  double busy = 0;  // Replicas' worth.
  double latency = 0;
  double blocked = 0;  // As a fraction of the period.
};

// A published way to choose the number of replicas, at its published settings.
struct Baseline {
  int period = 4;  // In steps.
  std::function<int(const Period&)> replicas;
};

// One more above 1.1 times the target, one fewer below 0.7 times.
Baseline threshold_rules(double target);
// IBM Streams' (Gedik and others, 2014): by how long the splitter is blocked, and what each level achieved.
Baseline congestion(int max_replicas);
// DS2 (Kalavri and others, 2018): the rate, over what one replica does in a busy second.
Baseline ds2();
// A quarter above the last rate, corrected when under 6% or over 50% is spare. It is told the true capacity.
Baseline headroom(const Workload& workload);
Baseline peak(int max_replicas);

}  // namespace weir::elastic
