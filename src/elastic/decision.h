#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "elastic/measurement.h"

namespace weir::elastic {

// Why a target cannot be met.
enum class Cause : std::uint8_t { kNone, kHotKey, kTooFewCores, kServiceTime, kElsewhere };

// "hot key", "too few cores", "service time", "elsewhere", or empty.
std::string_view name_of(Cause cause);

struct Decision {
  int replicas = 1;
  double frequency = 0;
  std::vector<Move> moves;  // After them, every group's owner is below `replicas`.
  std::string reason;       // Empty if nothing changes.

  double forecast = 0;  // The rate expected in the next step,
  double planned = 0;   // and the higher one that is provided for.
  std::string_view forecaster;
  double service_time = 0;       // Of a row, at the highest frequency.
  double predicted_latency = 0;  // At the forecast rate.

  Cause cause = Cause::kNone;
  std::string explanation;  // Of the cause.
};

}  // namespace weir::elastic
