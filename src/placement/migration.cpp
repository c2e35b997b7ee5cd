#include "placement/migration.h"

namespace weir::placement {
namespace {

Verdict judge(const Choice& choice, double state_bytes) {
  if (!choice.present) return Verdict::kMove;
  if (choice.best.node == choice.present->node) return Verdict::kBest;
  const double gain = choice.present->cost - choice.best.cost;
  if (gain < kLeastGain * choice.present->cost || gain <= kLeastShortening * choice.rate)
    return Verdict::kSmallGain;
  const double move = (state_bytes + Migration::kHandoverBytes) * choice.move_round_trip;
  return gain * Migration::kRepaySeconds > move ? Verdict::kMove : Verdict::kDoesNotRepay;
}

}  // namespace

Verdict Migration::consider(const std::optional<Choice>& choice, double state_bytes) {
  const Verdict verdict = choice ? judge(*choice, state_bytes) : Verdict::kBest;
  if (verdict == Verdict::kMove && ++rounds_ < kRounds) return Verdict::kConfirming;
  rounds_ = 0;
  return verdict;
}

}  // namespace weir::placement
