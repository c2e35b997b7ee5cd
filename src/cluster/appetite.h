#pragma once

#include <algorithm>

#include "base/time.h"

namespace weir::cluster {

// How many objects a reader asks for at once. What its window has no room for would be fetched twice, and
// answers that fill a slow link for seconds hold up the pings by which NATS keeps the connection.
class Appetite {
 public:
  // `room` is in bytes, unpacked.
  std::size_t count(std::size_t room) const {
    return std::max<std::size_t>(1, std::min(room / unpacked_, budget_ / stored_));
  }

  // The sums over one read that gave `objects`, at least one.
  void note(std::size_t objects, std::size_t stored, std::size_t unpacked, Micros took) {
    stored_ = std::max<std::size_t>(1, stored / objects);
    unpacked_ = std::max<std::size_t>(1, unpacked / objects);
    budget_ = took > kSecond ? std::max(kLeastBudget, stored * kSecond / static_cast<std::size_t>(took))
                             : std::max(budget_, 2 * stored);
  }
  void note_failure() { *this = {}; }

 private:
  static constexpr std::size_t kLeastBudget = std::size_t{64} << 10;

  std::size_t budget_ = kLeastBudget;                 // Of stored bytes, for one read.
  std::size_t stored_ = kLeastBudget, unpacked_ = 1;  // Of a recent object.
};

}  // namespace weir::cluster
