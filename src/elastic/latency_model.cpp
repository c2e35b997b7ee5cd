#include "elastic/latency_model.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace weir::elastic {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kServiceMemory = 0.7;
constexpr double kFeedbackMemory = 0.95;
constexpr double kLeastCorrection = 0.1, kMostCorrection = 10;
constexpr double kMostSurprise = 3;  // In one step, so that a stall of the machine teaches little.
// A replica is never planned to be busier than this, and above it a step is too short to show a steady queue.
constexpr double kMostUtilisation = 0.92;
constexpr double kLeastRows = 10;  // For a step's variations and latency to mean anything.
constexpr double kMostVariation = 1000;

}  // namespace

void LatencyModel::observe(const Measurement& measurement, Replica hottest) {
  double rows = 0, busy = 0;
  for (const GroupLoad& group : measurement.groups) {
    rows += group.rows;
    busy += group.busy;
  }
  if (rows <= 0) return;
  rows_ = kServiceMemory * rows_ + rows;
  busy_ = kServiceMemory * busy_ + busy * hottest.speed;
  if (rows < kLeastRows) return;

  const auto follow = [&](double& variation, double measured) {
    variation += (std::clamp(measured, 0.0, kMostVariation) - variation) * rows / rows_;
  };
  follow(gap_variation_, measurement.gap_variation);
  follow(service_variation_, measurement.service_variation);

  // While a backlog builds or drains, latency says nothing about the formula.
  const double service = busy / rows;
  const double utilisation =
      std::max(rows, measurement.arrivals) / measurement.step * service * hottest.share;
  const bool overloaded = utilisation > kMostUtilisation;
  if (std::exchange(was_overloaded_, overloaded) || overloaded) return;
  const double predicted = utilisation / (1 - utilisation) * variability(hottest.share) * service;
  const double measured =
      std::clamp(measurement.latency - service, 0.0, kMostSurprise * correction() * predicted);
  measured_wait_ = kFeedbackMemory * measured_wait_ + measured;
  predicted_wait_ = kFeedbackMemory * predicted_wait_ + predicted;
}

double LatencyModel::correction() const {
  return predicted_wait_ > 0 ? std::clamp(measured_wait_ / predicted_wait_, kLeastCorrection, kMostCorrection)
                             : 1;
}

double LatencyModel::variability(double share) const {
  // Picking a share of a stream's rows at random makes their gaps more like a Poisson process's.
  return (share * gap_variation_ + (1 - share) + service_variation_) / 2;
}

double LatencyModel::latency(double rate, Replica replica) const {
  const double service = service_time() / replica.speed;
  const double utilisation = rate * service * replica.share;
  if (utilisation >= 1) return kInfinity;
  return service * (1 + correction() * variability(replica.share) * utilisation / (1 - utilisation));
}

double LatencyModel::capacity(double target, Replica replica) const {
  const double service = service_time() / replica.speed;
  if (service <= 0) return kInfinity;
  const double wait = target - service;
  if (wait <= 0) return 0;
  const double utilisation = wait / (wait + correction() * variability(replica.share) * service);
  return std::min(utilisation, kMostUtilisation) / (service * replica.share);
}

}  // namespace weir::elastic
