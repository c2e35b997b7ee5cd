#include "elastic/forecaster.h"

#include <algorithm>
#include <cmath>

namespace weir::elastic {
namespace {

constexpr double kErrorMemory = 48;      // In steps.
constexpr double kFirstError = 0.008;    // Assumed of the root, one step ahead, until errors are known,
constexpr double kFirstErrorWeight = 4;  // and worth this many steps.
constexpr double kCountingError = 0.4;   // Of the root of a Poisson count.
constexpr double kOutlier =
    5;  // Errors count up to this many times the usual, so one burst is soon forgotten.
constexpr double kClearlyBetter = 0.9;  // What a model must achieve against repeating the last rate.
constexpr std::size_t kStepsBetweenFits = 8;

// The spread, in mean absolute errors, plus a share of the level: a calm past does not promise a calm future.
constexpr double kMarginErrors = 1.55;
constexpr double kMarginShare = 0.003;
constexpr double kWanderErrors = 0.5;
constexpr double kWanderShare = 0.009;
constexpr double kPeakMemory = 0.7;
constexpr double kLeastMargin = 0.1;
constexpr std::size_t kStepsToMeasureWander = 15;

}  // namespace

Forecaster::Forecaster(int horizon) : horizon_(static_cast<std::size_t>(horizon)) {
  const auto add = [&](std::string_view name, HoltWinters::Weights weights) {
    candidates_.push_back({name, HoltWinters(weights), std::vector<double>(horizon_ * horizon_),
                           std::vector<double>(horizon_)});
  };
  add("last rate", {});
  add("moving mean", {.level = 0.2});
  add("Holt", {.level = 0.8, .trend = 0.6, .damping = 0.9});
  add("Holt", {.level = 0.4, .trend = 0.15, .damping = 0.98});
  add("Holt-Winters", {.level = 0.9, .season = 0.5});
  add("Holt-Winters", {.level = 0.2, .season = 0.3});
  forecast_.roots.resize(horizon_);
}

void Forecaster::observe(double rate) {
  const double value = std::sqrt(rate);
  recent_peak_ = std::max(value, kPeakMemory * recent_peak_);
  cycles_.observe(value);
  for (Candidate& candidate : candidates_) {
    score(candidate, value);
    candidate.model.observe(value);
  }
  if (steps_ % kStepsBetweenFits == 0) follow_cycle();
  for (Candidate& candidate : candidates_)
    candidate.model.forecast(std::span(candidate.paths).subspan(path_made_at(steps_), horizon_));
  combine();
  ++steps_;
}

void Forecaster::score(Candidate& candidate, double value) const {
  for (std::size_t ahead = 1; ahead <= horizon_; ++ahead) {
    double& usual = candidate.error[ahead - 1];
    if (ahead > steps_) {  // Not yet tested this far: grow the error as a random walk's.
      usual =
          ahead == 1 ? kFirstError * value : candidate.error[ahead - 2] * std::sqrt(ahead / (ahead - 1.0));
      continue;
    }
    const double error = value - candidate.paths[path_made_at(steps_ - ahead) + ahead - 1];
    const double outlier = kOutlier * std::max(usual, kCountingError);
    if (ahead == 1) candidate.surprised = error > outlier;
    const double memory = std::min(kErrorMemory, kFirstErrorWeight + static_cast<double>(steps_ - ahead));
    usual += (std::min(std::abs(error), outlier) - usual) / memory;
  }
}

void Forecaster::follow_cycle() {
  const std::size_t period = cycles_.period();
  if (period == 0 || period == period_) return;
  period_ = period;
  for (Candidate& candidate : candidates_)
    if (candidate.name == "Holt-Winters") candidate.model.fit(cycles_.history(), period);
}

const Forecaster::Candidate& Forecaster::best_for(std::size_t index) const {
  const Candidate* best = &candidates_.front();
  double to_beat = kClearlyBetter * best->error[index];
  for (const Candidate& candidate : candidates_) {
    if (candidate.surprised || candidate.error[index] >= to_beat) continue;
    best = &candidate;
    to_beat = candidate.error[index];
  }
  return *best;
}

void Forecaster::combine() {
  for (std::size_t i = 0; i < horizon_; ++i)
    forecast_.roots[i] = std::max(0.0, best_for(i).paths[path_made_at(steps_) + i]);
  forecast_.method = best_for(0).name;

  // A random walk's variance grows in a line, so its slope is the part of the error that lasts.
  const std::size_t span = std::min(kStepsToMeasureWander, horizon_ - 1);
  const double near = best_for(0).error[0], far = best_for(span).error[span];
  const double lasting = far > near ? std::sqrt((far * far - near * near) / static_cast<double>(span)) : 0;
  forecast_.margin =
      std::min(kMarginErrors * near, recent_peak_) + kMarginShare * forecast_.roots[0] + kLeastMargin;
  forecast_.wander = std::min(kWanderErrors * lasting, recent_peak_) + kWanderShare * forecast_.roots[0];
}

}  // namespace weir::elastic
