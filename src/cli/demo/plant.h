#pragma once

#include <random>
#include <string>
#include <vector>

#include "base/time.h"

namespace weir::cli {

// A simulated plant of four machines. Every half minute one overheats, one shakes and one's sensor drops
// out, and every ten seconds a breaker trips.
class Plant {
 public:
  static constexpr Micros kPeriod = 250 * kMillisecond;
  static const std::string_view kRules;
  static constexpr std::string_view kShaking = "vibration > 8";
  static constexpr std::string_view kTrips = "grid/+/trip";
  static constexpr Micros kTripDeadline = 10 * kMillisecond;

  struct Reading {
    std::string topic, payload;
  };
  // Called once a period.
  std::vector<Reading> step(Timestamp now);

 private:
  std::mt19937 noise_{1};
  Micros elapsed_ = 0;
};

}  // namespace weir::cli
