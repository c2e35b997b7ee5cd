#pragma once

#include "placement/placer.h"

namespace weir::placement {

// Each source node decides alone whether its operator is far enough, or loaded enough, to be sent summaries.
// It takes more to start than to go on.
inline bool is_worth_summarising(double round_trip, double host_load, bool summarising) {
  return round_trip + load_distance(host_load) > (summarising ? 1 : 2) * kLeastShortening;
}

}  // namespace weir::placement
