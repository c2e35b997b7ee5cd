#pragma once

#include "elastic/balance.h"
#include "elastic/budget.h"
#include "elastic/decision.h"
#include "elastic/forecaster.h"
#include "elastic/latency_model.h"
#include "elastic/planner.h"
#include "elastic/settings.h"

namespace weir::elastic {

// Keeps one keyed operator within its latency target. It assumes nothing of its last decision: each
// measurement says how things stand.
class Controller {
 public:
  explicit Controller(Settings settings);

  // Once a step: observe, put the claims of all operators to share_cores, and decide.
  Claim observe(const Measurement& measurement);
  Decision decide(int allowed);

 private:
  struct Caution {
    double aim = 1;  // As a fraction of the target.
    double risk_weight = 1;
  };

  Caution caution() const;
  bool is_credible(const Measurement& measurement);
  LatencyModel::Replica hottest_of(Choice choice) const;
  double planning_target() const;
  void price_choices();
  std::vector<Move> rebalance(Choice choice);
  std::string reason_for(Choice choice) const;
  void diagnose(const Decision& decision);
  std::pair<Cause, std::string> cause_of_miss(const Decision& decision) const;

  Settings settings_;
  Forecaster forecaster_;
  LatencyModel model_;
  GroupCosts costs_;
  Menu menu_;
  Forecast demand_;  // The forecast, and the backlog on top.
  Choice current_;
  Choice wanted_;
  bool at_limit_ = false;
  bool last_step_was_long_ = false;
  int missed_steps_ = 0;  // In a row, with none overloaded and no change of replicas.
  int steps_until_rebalance_ = 0;
  int steps_until_cause_clears_ = 0;
  Cause cause_ = Cause::kNone;
  std::string explanation_;
};

}  // namespace weir::elastic
