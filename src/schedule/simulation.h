#pragma once

#include <span>
#include <vector>

#include "schedule/scheduler.h"

// The server's Scheduler and CostEstimate, on modelled cores and a modelled clock.
namespace weir::schedule {

// QoS 0 messages on one topic. They arrive at random, and each costs from 80 to 120% of `cost`.
struct Traffic {
  double per_second = 0;
  Nanos cost = 0;
  Nanos deadline = kNever;
};

struct Outcome {
  std::uint64_t messages = 0;
  std::uint64_t refused = 0;
  std::uint64_t late = 0;

  double failure_rate() const {
    return messages == 0 ? 0 : static_cast<double>(refused + late) / static_cast<double>(messages);
  }
};

struct Experiment {
  std::vector<Traffic> channels;  // At most 255.
  std::size_t cores = 1;
  Policy policy;
  std::uint64_t messages = 20'000;  // On all channels together.
  std::uint64_t seed = 1;
};

// By channel.
std::vector<Outcome> simulate(const Experiment& experiment);
Outcome total(std::span<const Outcome> outcomes);

// The most messages a second, in the mix's proportions, at which under 1% fail; 0 if there is no such rate.
double capacity(const Experiment& experiment);

}  // namespace weir::schedule
