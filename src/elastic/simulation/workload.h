#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "elastic/settings.h"

namespace weir::elastic {

inline constexpr int kSimulatedGroups = 256;

struct Scenario {
  std::vector<double> trace;  // A rate for each step. Only its shape matters.
  std::vector<double> keys;   // Their frequencies; empty for even load on every group.
  double service_time = 0.0005;
  double service_deviation = 0.3;  // The standard deviation of its log-normal law, over the mean.
  double target_in_service_times = 4;
  int peak_replicas = 10;  // The trace is scaled so that its peak needs this many, with even keys.
  double peak_rate = 0;    // If positive, it is scaled to this instead.
  double move_time = 0.010;
  std::uint64_t seed = 1;
  Settings controller{.max_replicas = 12};  // Its target and strategy are filled in.

  double target() const { return target_in_service_times * service_time; }
};

struct SimulatedRow {
  double arrival = 0;
  float service = 0;  // At the highest frequency.
  int group = 0;
};

// A scenario's rows: Poisson arrivals at the trace's rates. Every strategy is given the very same ones.
class Workload {
 public:
  struct Step {
    double rate = 0;
    double arrivals = 0;
    double gap_variation = 1;
  };

  // Gives the rows in order; after the last, arrival is infinite.
  class Source {
   public:
    explicit Source(const Workload& workload) : workload_(workload), random_(workload.seed_) {}
    SimulatedRow next();

   private:
    const Workload& workload_;
    std::uint64_t random_;
    std::size_t step_ = 0;
    double expected_ = 0;  // The time into the step, times its rate.
  };

  explicit Workload(const Scenario& scenario);

  std::span<const Step> steps() const { return steps_; }
  // The fewest replicas that meet the target at a steady rate on even keys, at the highest frequency.
  int replicas_needed(double rate) const;

 private:
  void count_arrivals();

  std::uint64_t seed_;
  double replica_capacity_;
  std::vector<Step> steps_;
  // Quantiles of each law, so that a row costs one random number and no logarithm.
  std::vector<float> gaps_;
  std::vector<float> services_;
  std::vector<std::uint8_t> groups_;
};

}  // namespace weir::elastic
