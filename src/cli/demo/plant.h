#pragma once

#include <random>
#include <string>
#include <vector>

#include "base/time.h"

namespace weir::cli {

// A simulated plant of four machines. Every half minute one overheats and another's sensor drops out.
class Plant {
 public:
  static constexpr Micros kPeriod = 250 * kMillisecond;
  static const std::string_view kRules;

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
