#pragma once

#include <array>
#include <string_view>

#include "elastic/decision.h"
#include "elastic/simulation/workload.h"

namespace weir::elastic {

inline constexpr std::array<std::string_view, 7> kStrategyNames = {
    "predictive", "lat-power", "rules", "congestion", "ds2", "headroom", "peak"};

struct StepRecord {
  int replicas = 0;
  double frequency = 0;
  double latency = 0;
};

struct Outcome {
  std::string_view strategy;
  int violations = 0;        // Steps whose mean latency is above the target.
  int reconfigurations = 0;  // Steps that change replicas or frequency, or move key groups.
  int moved_groups = 0;
  double mean_replicas = 0;
  double settling_time = 0;  // The mean length of a run of violations.
  int overshoot = 0;         // The most replicas that an increase took beyond the need of the step after it.
  double power = 0;          // Modelled; 1 is one core at the highest frequency.
  Cause cause = Cause::kNone;  // The last that the controller gave for an unmet target.
  std::vector<StepRecord> steps;
};

// `strategy` is one of kStrategyNames. All but "peak" start with what the first step needs.
Outcome simulate(const Scenario& scenario, const Workload& workload, std::string_view strategy);

}  // namespace weir::elastic
