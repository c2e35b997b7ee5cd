#pragma once

#include <algorithm>
#include <array>
#include <cmath>

namespace weir::placement {

// The lower median of a link's last four round trips. Queues only ever add delay, so it ignores two slow
// samples and one fast one, yet follows a lasting change within three.
class SampleFilter {
 public:
  // Ignores what is not a positive number.
  void add(double round_trip) {
    if (!(round_trip > 0 && round_trip < kLongest)) return;
    samples_[count_++ % samples_.size()] = static_cast<float>(round_trip);
    auto sorted = samples_;
    std::ranges::sort(sorted);
    value_ = sorted[count_ < 3 ? 0 : 1];
  }
  // 0 before the first sample.
  float value() const { return value_; }
  // Whether the last sample was off by a third, and by more than a busy machine's jitter.
  bool doubts() const { return std::abs(samples_[(count_ - 1) % samples_.size()] - value_) > 5 + value_ / 3; }
  std::size_t count() const { return count_; }

 private:
  static constexpr float kLongest = 1e9;
  std::array<float, 4> samples_{kLongest, kLongest, kLongest, kLongest};
  std::size_t count_ = 0;
  float value_ = 0;
};

}  // namespace weir::placement
