#pragma once

#include <map>
#include <string>
#include <vector>

namespace weir::faults {

// A mistake put into the node on purpose, to show that the checks would find it.
enum class Planted { kNothing, kNoSync, kDroppedCheckpoint };

struct Ending {
  std::vector<std::string> violations;
  std::map<std::string, int> events;  // How often each kind of fault came.
  std::vector<std::string> heard;     // All that the node's subscriber was sent.
};

// Sensors, rules, a subscriber and a bridge go about their business while everything that can fail does.
// Then the faults end, and what arrived is held against what was acknowledged. The seed decides all of it.
Ending run_story(unsigned seed, Planted planted = Planted::kNothing);

}  // namespace weir::faults
