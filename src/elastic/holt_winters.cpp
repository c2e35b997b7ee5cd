#include "elastic/holt_winters.h"

#include <numeric>
#include <utility>

namespace weir::elastic {

void HoltWinters::observe(double value) {
  if (!std::exchange(started_, true)) level_ = value;
  double& seasonal = season_[phase_];
  phase_ = (phase_ + 1) % season_.size();
  const double drift = weights_.damping * trend_;
  const double error = value - (level_ + drift + seasonal);
  level_ += drift + weights_.level * error;
  trend_ = drift + weights_.trend * weights_.level * error;
  if (season_.size() > 1) seasonal += weights_.season * (value - level_ - seasonal);
}

void HoltWinters::fit(std::span<const double> history, std::size_t period) {
  season_.assign(history.begin(), history.begin() + static_cast<std::ptrdiff_t>(period));
  level_ = std::accumulate(season_.begin(), season_.end(), 0.0) / static_cast<double>(period);
  for (double& seasonal : season_) seasonal -= level_;
  started_ = true;
  trend_ = 0;
  phase_ = 0;
  for (const double value : history.subspan(period)) observe(value);
}

void HoltWinters::forecast(std::span<double> path) const {
  double level = level_, trend = trend_;
  std::size_t phase = phase_;
  for (double& value : path) {
    trend *= weights_.damping;
    level += trend;
    value = level + season_[phase];
    if (++phase == season_.size()) phase = 0;
  }
}

}  // namespace weir::elastic
