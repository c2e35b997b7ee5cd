#include "elastic/simulation/simulation.h"

#include <gmock/gmock.h>

#include <cmath>

#include "elastic/simulation/baselines.h"
#include "elastic/simulation/queues.h"

namespace weir::elastic {
namespace {

double mean_latency(const Scenario& scenario, int replicas) {
  const Workload workload(scenario);
  Queues queues(scenario, workload, replicas);
  double sum = 0;
  for (std::size_t i = 0; i < scenario.trace.size(); ++i) sum += queues.step().latency;
  return sum / static_cast<double>(scenario.trace.size());
}

TEST(Queues, MatchTheTextbookForConstantService) {
  const Scenario scenario{.trace = std::vector(30, 1.0), .service_deviation = 0, .peak_replicas = 3};
  const double utilisation = Workload(scenario).steps()[0].rate * scenario.service_time / 4;
  EXPECT_NEAR(mean_latency(scenario, 4) / scenario.service_time, 1 + utilisation / (2 * (1 - utilisation)),
              0.03);
}

TEST(Queues, TenReplicasAreTheFewestAtThePeak) {
  const Scenario scenario{.trace = std::vector(10, 7.0)};
  EXPECT_GT(mean_latency(scenario, 9), scenario.target());
  EXPECT_LT(mean_latency(scenario, 10), scenario.target());
}

TEST(Queues, LoseNoRowToOverloadOrMoves) {
  const Scenario scenario{.trace = {1, 1, 0, 0, 0, 0}, .peak_replicas = 3, .move_time = 0.3};
  const Workload workload(scenario);
  Queues queues(scenario, workload, 1);
  double arrived = 0, handled = 0;
  for (int step = 0; step < 6; ++step) {
    const Measurement& measured = queues.step();
    arrived += measured.arrivals;
    for (const GroupLoad& group : measured.groups) handled += group.rows;
    if (step > 0) continue;
    EXPECT_GT(queues.blocked(), 0.3);
    Decision grow{.replicas = 2, .frequency = measured.frequency};
    for (int group = 0; group < kSimulatedGroups; group += 2) grow.moves.push_back({group, 1});
    queues.apply(grow);
  }
  EXPECT_GT(arrived, 8000);
  EXPECT_EQ(handled, arrived);
}

TEST(Baselines, KeepTheirPublishedSettings) {
  const Baseline rules = threshold_rules(1);
  for (const auto& [latency, replicas] : {std::pair{0.69, 4}, {0.71, 5}, {1.09, 5}, {1.11, 6}})
    EXPECT_EQ(rules.replicas({.replicas = 5, .latency = latency}), replicas);
  EXPECT_EQ(ds2().replicas({.rate = 1000, .throughput = 600, .busy = 2}), 4);

  const Baseline blocked = congestion(12);
  EXPECT_EQ(blocked.replicas({.replicas = 3, .throughput = 300, .blocked = 0.11}), 4);
  EXPECT_EQ(blocked.replicas({.replicas = 4, .throughput = 350, .blocked = 0.09}), 4);
  EXPECT_EQ(blocked.replicas({.replicas = 4, .throughput = 200}), 3);
}

TEST(Simulation, PredictionBeatsTheRulesOnASwell) {
  Scenario scenario;
  for (int step = 0; step < 240; ++step) scenario.trace.push_back(2 + std::sin(step / 20.0));
  const Workload workload(scenario);
  const Outcome rules = simulate(scenario, workload, "rules"),
                node = simulate(scenario, workload, "predictive");
  const Outcome power = simulate(scenario, workload, "lat-power");
  EXPECT_LE(node.violations, 0.2 * rules.violations);
  EXPECT_LE(node.reconfigurations, 0.4 * rules.reconfigurations);
  EXPECT_LE(node.mean_replicas, 1.25 * rules.mean_replicas);
  EXPECT_LE(power.violations, 0.2 * rules.violations);
  EXPECT_LE(power.power, 0.82 * node.power);
}

}  // namespace
}  // namespace weir::elastic
