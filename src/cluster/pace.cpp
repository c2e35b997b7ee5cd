#include "cluster/pace.h"

#include <utility>

namespace weir::cluster {
namespace {
constexpr double kIdleShare = 0.1;
constexpr Micros kLongEnough = 2 * kMinute;
}  // namespace

void Pace::review(Micros elapsed) {
  const Micros work = std::exchange(work_, 0), waiting = std::exchange(waiting_, 0);
  const bool caught_up = std::exchange(caught_up_, false);
  verdict_ = std::exchange(output_full_, false)     ? Verdict::OutputFull
             : caught_up                            ? Verdict::KeepingUp
             : work > waiting && 2 * work > elapsed ? Verdict::SlowConsumer
                                                    : Verdict::SlowNetwork;
  overworked_for_ = verdict_ == Verdict::SlowConsumer ? overworked_for_ + elapsed : 0;
  const bool is_idle = caught_up && static_cast<double>(work) < kIdleShare * static_cast<double>(elapsed);
  underworked_for_ = is_idle ? underworked_for_ + elapsed : 0;
}

bool Pace::has_slack(std::size_t instances) const { return instances > 1 && underworked_for_ >= kLongEnough; }

std::string_view name_of(Pace::Verdict verdict) {
  constexpr std::string_view kNames[] = {"keeping up", "slow consumer", "slow network", "output full"};
  return kNames[static_cast<std::size_t>(verdict)];
}

}  // namespace weir::cluster
