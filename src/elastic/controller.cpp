#include "elastic/controller.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/check.h"

namespace weir::elastic {
namespace {

constexpr double kShortestStep = 0.1, kLongestStep = 5;
constexpr double kFrequencySwitchShare = 0.2;  // Of the switching cost: no state moves.
constexpr std::size_t kStepsToDrain = 2;
// A target that the service time rules out is replaced by this many service times.
constexpr double kLeastTarget = 1.1;
constexpr double kDominant = 0.9;  // Of a replica's work, for one group to be what holds it back.
constexpr double kWorthRebalancing = 0.95;
constexpr int kStepsBetweenRebalances = 5;
constexpr int kStepsToBlameElsewhere = 8;
constexpr int kStepsToClearCause = 3;

double milliseconds(double seconds) { return seconds * 1000; }

}  // namespace

// A step's mean latency scatters around the model's, so the plan aims below the target. With frequencies to
// choose from it can stay close to that aim all the time, so it aims lower and fears a miss more.
Controller::Caution Controller::caution() const {
  return menu_.levels > 1 ? Caution{.aim = 0.8, .risk_weight = 8} : Caution{.aim = 0.92, .risk_weight = 1};
}

Controller::Controller(Settings settings) : settings_(std::move(settings)), forecaster_(settings_.horizon) {
  WEIR_CHECK(settings_.target > 0 && settings_.max_replicas > 0 && settings_.horizon > 0 &&
             !settings_.states.empty());
  if (settings_.strategy == Strategy::kLatNode) settings_.states = {settings_.states.back()};
  menu_.levels = static_cast<int>(settings_.states.size());
  menu_.risk_weight = caution().risk_weight;
  menu_.replica_switch = settings_.switching_cost;
  menu_.level_switch = settings_.switching_cost * kFrequencySwitchShare;
  demand_ = forecaster_.forecast();
}

Claim Controller::observe(const Measurement& measurement) {
  const auto distance = [&](const PowerState& state) {
    return std::abs(state.frequency - measurement.frequency);
  };
  const auto nearest = std::ranges::min_element(settings_.states, {}, distance) - settings_.states.begin();
  const bool rescaled = measurement.replicas != current_.replicas;
  current_ = {measurement.replicas, measurement.frequency > 0 ? static_cast<int>(nearest) : menu_.levels - 1};
  costs_.observe(measurement.groups);
  const bool credible = is_credible(measurement);
  if (credible) {
    model_.observe(measurement, {costs_.hottest_share(), hottest_of(current_).speed});
    missed_steps_ = measurement.latency > settings_.target && !rescaled && !model_.was_overloaded()
                        ? missed_steps_ + 1
                        : 0;
    forecaster_.observe(measurement.arrivals / measurement.step);
    demand_ = forecaster_.forecast();
    for (std::size_t step = 0; step < std::min(kStepsToDrain, demand_.roots.size()); ++step)
      demand_.roots[step] = std::hypot(demand_.roots[step], std::sqrt(measurement.backlog / kStepsToDrain));
  }
  price_choices();
  wanted_ = credible ? plan(menu_, demand_, current_, settings_.max_replicas) : current_;
  return {wanted_.replicas, forecaster_.forecast().rate() * model_.service_time()};
}

// One odd step is a clock that jumped or a process that was stopped. Several long ones are a slow machine.
bool Controller::is_credible(const Measurement& measurement) {
  const bool is_long = measurement.step > kLongestStep;
  const bool follows_long = std::exchange(last_step_was_long_, is_long);
  return measurement.step >= kShortestStep && (!is_long || follows_long);
}

Decision Controller::decide(int allowed) {
  WEIR_CHECK(!menu_.offers.empty() && allowed > 0);
  allowed = std::min(allowed, settings_.max_replicas);
  const Choice choice = wanted_.replicas <= allowed ? wanted_ : plan(menu_, demand_, current_, allowed);
  at_limit_ = choice.replicas == settings_.max_replicas || wanted_.replicas > allowed;
  Decision decision{.replicas = choice.replicas, .frequency = settings_.states[choice.level].frequency};
  decision.moves = choice.replicas == current_.replicas ? rebalance(choice) : costs_.balance(choice.replicas);
  decision.forecast = forecaster_.forecast().rate();
  decision.planned = demand_.upper_rate();
  decision.service_time = model_.service_time();
  decision.forecaster = forecaster_.forecast().method;
  decision.predicted_latency =
      model_.latency(decision.forecast, {costs_.hottest_share(decision.moves), hottest_of(choice).speed});
  if (choice != current_) {
    decision.reason = reason_for(choice);
  } else if (!decision.moves.empty()) {
    decision.reason = fmt::format("one replica had {:.0f}% of the work", 100 * costs_.hottest_share());
  }
  diagnose(decision);
  decision.cause = cause_;
  decision.explanation = explanation_;
  return decision;
}

LatencyModel::Replica Controller::hottest_of(Choice choice) const {
  return {costs_.least_hottest_share(choice.replicas),
          settings_.states[choice.level].frequency / settings_.states.back().frequency};
}

double Controller::planning_target() const {
  return std::max(caution().aim * settings_.target, kLeastTarget * model_.service_time());
}

void Controller::price_choices() {
  menu_.offers.clear();
  for (int replicas = 1; replicas <= settings_.max_replicas; ++replicas) {
    const double hottest = costs_.least_hottest_share(replicas);
    const double rest = replicas > 1 ? std::max(1 - hottest, 1e-9) / (replicas - 1) : hottest;
    for (const PowerState& state : settings_.states) {
      const double speed = state.frequency / settings_.states.back().frequency;
      menu_.offers.push_back({replicas * state.power() / settings_.states.front().power(),
                              model_.capacity(planning_target(), {hottest, speed}),
                              model_.capacity(planning_target(), {rest, speed})});
    }
  }
}

// Only when the skew puts the target at risk, and moving helps.
std::vector<Move> Controller::rebalance(Choice choice) {
  steps_until_rebalance_ = std::max(0, steps_until_rebalance_ - 1);
  const double hottest = costs_.hottest_share();
  const LatencyModel::Replica best = hottest_of(choice);
  if (steps_until_rebalance_ > 0 || best.share > kWorthRebalancing * hottest) return {};
  if (demand_.upper_rate() <= model_.capacity(planning_target(), {hottest, best.speed})) return {};
  steps_until_rebalance_ = kStepsBetweenRebalances;
  std::vector<Move> moves = costs_.balance(choice.replicas);
  if (costs_.hottest_share(moves) > kWorthRebalancing * hottest) moves.clear();
  return moves;
}

std::string Controller::reason_for(Choice choice) const {
  if (choice.replicas < std::min(current_.replicas, wanted_.replicas) ||
      current_.replicas > settings_.max_replicas)
    return fmt::format("its share of the cores is {}", choice.replicas);
  const double before = menu_.offer(current_).capacity, after = menu_.offer(choice).capacity;
  if (std::isinf(after)) return "no rows have come";
  return fmt::format(
      "up to {:.0f} rows/s are expected next; this {} capacity within the target from {:.0f} to {:.0f}",
      demand_.upper_rate(), after > before ? "raises" : "lowers", before, after);
}

void Controller::diagnose(const Decision& decision) {
  auto [cause, explanation] = cause_of_miss(decision);
  steps_until_cause_clears_ =
      cause != Cause::kNone ? kStepsToClearCause : std::max(0, steps_until_cause_clears_ - 1);
  if (cause == Cause::kNone && steps_until_cause_clears_ > 0) return;
  cause_ = cause;
  explanation_ = std::move(explanation);
}

std::pair<Cause, std::string> Controller::cause_of_miss(const Decision& decision) const {
  const double target = settings_.target, rate = decision.forecast, largest = costs_.largest_group_share();
  if (rate > 0 && model_.service_time() >= target) {
    return {Cause::kServiceTime, fmt::format("a row takes {:.3g} ms, and the target is {:.3g} ms",
                                             milliseconds(model_.service_time()), milliseconds(target))};
  }
  const LatencyModel::Replica best = hottest_of({decision.replicas, menu_.levels - 1});
  if (rate <= 0 || model_.latency(rate, best) <= target) {
    if (missed_steps_ < kStepsToBlameElsewhere) return {};
    return {Cause::kElsewhere,
            "the replicas keep up, so rows wait before or after them: is the machine busy?"};
  }
  if (largest >= kDominant * best.share && model_.latency(rate, {largest}) > target)
    return {Cause::kHotKey,
            fmt::format("one key's group is {:.0f}% of the work, and a key cannot be split", 100 * largest)};
  if (!at_limit_) return {};
  const double needed = std::ceil(rate / model_.capacity(target, best) * decision.replicas);
  return {Cause::kTooFewCores, fmt::format("{:.0f} rows/s need about {:.0f} replicas, and it may have {}",
                                           rate, needed, decision.replicas)};
}

}  // namespace weir::elastic
