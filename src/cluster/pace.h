#pragma once

#include <string_view>

#include "base/time.h"

namespace weir::cluster {

// Where a consumer's time goes, and from that, why its input waits and whether more instances would help.
class Pace {
 public:
  enum class Verdict : std::uint8_t { KeepingUp, SlowConsumer, SlowNetwork, OutputFull };
  static constexpr Micros kPeriod = kSecond;

  void add_work(Micros time) { work_ += time; }
  void add_waiting(Micros time) { waiting_ += time; }  // For NATS, in either direction.
  void note_caught_up() { caught_up_ = true; }
  void note_output_full() { output_full_ = true; }

  // Closes a period of that length.
  void review(Micros elapsed);

  Verdict verdict() const { return verdict_; }
  // Its input has stayed full while it worked.
  bool needs_help() const { return overworked_for_ >= 2 * kPeriod; }
  // One fewer of that many could long have done the work, with room to spare.
  bool has_slack(std::size_t instances) const;

 private:
  Micros work_ = 0, waiting_ = 0;
  bool caught_up_ = false, output_full_ = false;
  Verdict verdict_ = Verdict::KeepingUp;
  Micros overworked_for_ = 0, underworked_for_ = 0;
};

std::string_view name_of(Pace::Verdict verdict);

}  // namespace weir::cluster
