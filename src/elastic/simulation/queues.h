#pragma once

#include <queue>

#include "base/sample_sums.h"
#include "elastic/decision.h"
#include "elastic/simulation/workload.h"

namespace weir::elastic {

// A splitter and a first-come queue for each replica, followed row by row. It uses no formula for waiting.
class Queues {
 public:
  Queues(const Scenario& scenario, const Workload& workload, int replicas);

  // Runs the next second.
  const Measurement& step();
  // The part of that second for which a full queue held up the splitter.
  double blocked() const { return blocked_; }
  void apply(const Decision& decision);

 private:
  struct Parked {
    double until = 0;
    SimulatedRow row;

    bool operator<(const Parked& other) const {
      return until != other.until ? until > other.until : row.arrival > other.row.arrival;
    }
  };

  void serve(const SimulatedRow& row, double now);
  void release_parked(double now);

  const Scenario& scenario_;
  const Workload& workload_;
  Workload::Source source_;
  SimulatedRow next_;
  std::size_t steps_ = 0;
  double splitter_time_ = 0;
  double slowdown_ = 1;
  std::vector<double> free_at_;        // By replica.
  std::vector<double> state_arrives_;  // By group.
  std::priority_queue<Parked> parked_;

  Measurement measurement_;
  SampleSums services_;
  double latency_sum_ = 0;
  double blocked_ = 0;
  double unqueued_ = 0;  // Rows that have arrived, and are parked or behind the splitter.
};

}  // namespace weir::elastic
