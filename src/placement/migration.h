#pragma once

#include "placement/placer.h"

namespace weir::placement {

inline constexpr double kLeastGain = 0.1;  // Of the present cost.

enum class Verdict : std::uint8_t { kBest, kSmallGain, kDoesNotRepay, kConfirming, kMove };

// Decides, round after round, whether one operator should leave its host.
class Migration {
 public:
  static constexpr int kRounds = 3;
  static constexpr double kRepaySeconds = 60;
  static constexpr double kHandoverBytes = 8192;  // What a move costs with no state.

  // A round with no choice, because some end was silent, starts the count again.
  Verdict consider(const std::optional<Choice>& choice, double state_bytes);

 private:
  int rounds_ = 0;
};

}  // namespace weir::placement
