#pragma once

#include <string_view>
#include <vector>

#include "elastic/cycle_finder.h"
#include "elastic/forecast.h"
#include "elastic/holt_winters.h"

namespace weir::elastic {

// Runs several forecasters side by side, and for each step ahead believes the one that has lately been least
// wrong that far ahead. The spread around it comes from the same errors.
class Forecaster {
 public:
  explicit Forecaster(int horizon);

  void observe(double rate);
  const Forecast& forecast() const { return forecast_; }

 private:
  struct Candidate {
    std::string_view name;
    HoltWinters model;
    std::vector<double> paths;  // Its last `horizon` forecasts, in a ring.
    std::vector<double> error;  // Running and absolute, by steps ahead.
    bool surprised = false;     // By the last value, which was far above its forecast.
  };

  void score(Candidate& candidate, double value) const;
  void follow_cycle();
  const Candidate& best_for(std::size_t index) const;
  void combine();
  std::size_t path_made_at(std::size_t step) const { return step % horizon_ * horizon_; }

  std::size_t horizon_;
  std::size_t steps_ = 0;
  std::vector<Candidate> candidates_;
  CycleFinder cycles_;
  std::size_t period_ = 0;
  double recent_peak_ = 0;  // Bounds the spread, which would otherwise long outlast the traffic.
  Forecast forecast_;
};

}  // namespace weir::elastic
