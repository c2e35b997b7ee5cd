#pragma once

#include <cstdint>

#include "base/time.h"

namespace weir::cli {

// On stderr, if that is a terminal, once the work has taken long enough to wonder about.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar() { erase(); }

  // Whether update() would draw.
  bool due() const { return monotonic_now() >= next_draw_; }
  void update(std::uint64_t done, std::uint64_t total);
  void erase();

 private:
  Instant next_draw_;
  bool drawn_ = false;
};

}  // namespace weir::cli
