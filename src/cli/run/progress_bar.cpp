#include "cli/run/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

namespace weir::cli {

ProgressBar::ProgressBar()
    : next_draw_(isatty(STDERR_FILENO) != 0 ? monotonic_now() + 300 * kMillisecond : kNever) {}

void ProgressBar::update(std::uint64_t done, std::uint64_t total) {
  constexpr std::uint64_t kWidth = 40, kMegabyte = 1'000'000;
  if (total == 0 || !due()) return;
  next_draw_ = monotonic_now() + 100 * kMillisecond;
  done = std::min(done, total);
  fmt::print(stderr, "\r[{:<{}}] {:3}%  {} of {} MB", std::string(done * kWidth / total, '#'), kWidth,
             done * 100 / total, done / kMegabyte, total / kMegabyte);
  drawn_ = true;
}

void ProgressBar::erase() {
  if (drawn_) fmt::print(stderr, "\r\x1b[K");
  drawn_ = false;
}

}  // namespace weir::cli
