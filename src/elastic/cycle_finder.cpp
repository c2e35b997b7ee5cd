#include "elastic/cycle_finder.h"

#include <algorithm>
#include <cmath>

namespace weir::elastic {
namespace {

constexpr double kCycleMemory = 1 - 1.0 / 400;
constexpr double kLeastEvidence = 8;  // Steps compared, for a lag to count.
constexpr double kDip = 0.5;          // A period's distance, against the largest at a shorter lag.
constexpr double kBetter = 0.8;       // A multiple of a period must beat it by this much.

}  // namespace

void CycleFinder::observe(double value) {
  const std::size_t lags = std::min(history_.size(), kLongestPeriod);
  distance_.resize(lags + 1);
  weight_.resize(lags + 1);
  for (std::size_t lag = 1; lag <= lags; ++lag) {
    distance_[lag] = kCycleMemory * distance_[lag] + std::abs(value - history_[history_.size() - lag]);
    weight_[lag] = kCycleMemory * weight_[lag] + 1;
  }
  if (history_.size() == 3 * kLongestPeriod)
    history_.erase(history_.begin(), history_.begin() + kLongestPeriod);
  history_.push_back(value);
}

std::size_t CycleFinder::period() const {
  const auto mean = [&](std::size_t lag) { return distance_[lag] / weight_[lag]; };
  std::size_t best = 0;
  double crest = 0;
  for (std::size_t lag = 1; lag + 1 < weight_.size() && weight_[lag + 1] >= kLeastEvidence; ++lag) {
    crest = std::max(crest, mean(lag));
    if (mean(lag) >= kDip * crest || mean(lag) > mean(lag + 1)) continue;
    const bool same_dip = 2 * lag < 3 * best;
    if (best == 0 || mean(lag) < (same_dip ? 1 : kBetter) * mean(best)) best = lag;
  }
  return best;
}

}  // namespace weir::elastic
