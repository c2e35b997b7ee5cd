#pragma once

#include <bitset>
#include <cstdint>

namespace weir::fabric {

// Lets each sequence number through once. One that is older than the window is taken to have been seen.
class ReplayWindow {
 public:
  static constexpr std::uint64_t kSize = 4096;

  bool admit(std::uint64_t sequence) {
    if (sequence > highest_) {
      if (sequence - highest_ >= kSize) {
        seen_.reset();
        highest_ = sequence;
      }
      while (highest_ < sequence) seen_.reset(++highest_ % kSize);
    } else if (highest_ - sequence >= kSize || seen_[sequence % kSize]) {
      return false;
    }
    seen_.set(sequence % kSize);
    return true;
  }

 private:
  std::uint64_t highest_ = 0;
  std::bitset<kSize> seen_;
};

}  // namespace weir::fabric
