#include "elastic/simulation/simulation.h"

#include <algorithm>

#include "base/check.h"
#include "elastic/controller.h"
#include "elastic/simulation/baselines.h"
#include "elastic/simulation/queues.h"

namespace weir::elastic {
namespace {

using Policy = std::function<Decision(const Measurement&, double blocked)>;

Policy predictive(const Scenario& scenario, Strategy strategy) {
  Settings settings = scenario.controller;
  settings.target = scenario.target();
  settings.strategy = strategy;
  return [controller = Controller(settings), cores = settings.max_replicas](const Measurement& measurement,
                                                                            double) mutable {
    controller.observe(measurement);
    return controller.decide(cores);
  };
}

// Gives a baseline the means over its period, and the controller's own balancing of key groups.
class BaselinePolicy {
 public:
  BaselinePolicy(Baseline baseline, int max_replicas)
      : baseline_(std::move(baseline)), max_replicas_(max_replicas) {}

  Decision operator()(const Measurement& measurement, double blocked) {
    costs_.observe(measurement.groups);
    add(measurement, blocked);
    Decision decision{.replicas = measurement.replicas, .frequency = measurement.frequency};
    if (++steps_ % baseline_.period != 0) return decision;

    period_.replicas = measurement.replicas;
    if (period_.throughput > 0) period_.latency /= period_.throughput;
    decision.replicas = std::clamp(baseline_.replicas(period_), 1, max_replicas_);
    if (decision.replicas != measurement.replicas) decision.moves = costs_.balance(decision.replicas);
    period_ = {};
    return decision;
  }

 private:
  void add(const Measurement& measurement, double blocked) {
    const double weight = 1.0 / baseline_.period;
    period_.rate += weight * measurement.arrivals;
    period_.blocked += weight * blocked;
    for (const GroupLoad& group : measurement.groups) {
      period_.throughput += weight * group.rows;
      period_.busy += weight * group.busy;
      period_.latency += weight * group.rows * measurement.latency;
    }
  }

  Baseline baseline_;
  int max_replicas_;
  GroupCosts costs_;
  Period period_;
  int steps_ = 0;
};

Policy policy_named(std::string_view name, const Scenario& scenario, const Workload& workload) {
  const int most = scenario.controller.max_replicas;
  if (name == "predictive") return predictive(scenario, Strategy::kLatNode);
  if (name == "lat-power") return predictive(scenario, Strategy::kLatPower);
  if (name == "rules") return BaselinePolicy(threshold_rules(scenario.target()), most);
  if (name == "congestion") return BaselinePolicy(congestion(most), most);
  if (name == "ds2") return BaselinePolicy(ds2(), most);
  if (name == "headroom") return BaselinePolicy(headroom(workload), most);
  WEIR_CHECK(name == "peak");
  return BaselinePolicy(peak(most), most);
}

void summarise(const Scenario& scenario, const Workload& workload, Outcome& outcome) {
  const auto steps = static_cast<double>(outcome.steps.size());
  int runs = 0;
  StepRecord previous{outcome.steps.front().replicas};
  for (std::size_t i = 0; i < outcome.steps.size(); ++i) {
    const StepRecord& step = outcome.steps[i];
    if (step.latency > scenario.target()) {
      ++outcome.violations;
      if (previous.latency <= scenario.target()) ++runs;
    }
    if (step.replicas > previous.replicas)
      outcome.overshoot =
          std::max(outcome.overshoot, step.replicas - workload.replicas_needed(workload.steps()[i].rate));
    outcome.power += step.replicas * relative_power(scenario.controller.states, step.frequency);
    outcome.mean_replicas += step.replicas;
    previous = step;
  }
  outcome.power /= steps;
  outcome.mean_replicas /= steps;
  outcome.settling_time = runs > 0 ? static_cast<double>(outcome.violations) / runs : 0;
}

}  // namespace

Outcome simulate(const Scenario& scenario, const Workload& workload, std::string_view strategy) {
  const int most = scenario.controller.max_replicas;
  const int first_need = std::min(most, workload.replicas_needed(workload.steps().front().rate));
  Policy policy = policy_named(strategy, scenario, workload);
  Queues queues(scenario, workload, strategy == "peak" ? most : first_need);
  Outcome outcome{strategy};
  while (true) {
    const Measurement& measured = queues.step();
    outcome.steps.push_back({measured.replicas, measured.frequency, measured.latency});
    if (outcome.steps.size() == workload.steps().size()) break;

    const Decision decision = policy(measured, queues.blocked());
    if (decision.replicas != measured.replicas || decision.frequency != measured.frequency ||
        !decision.moves.empty())
      ++outcome.reconfigurations;
    outcome.moved_groups += static_cast<int>(decision.moves.size());
    if (decision.cause != Cause::kNone) outcome.cause = decision.cause;
    queues.apply(decision);
  }
  summarise(scenario, workload, outcome);
  return outcome;
}

}  // namespace weir::elastic
