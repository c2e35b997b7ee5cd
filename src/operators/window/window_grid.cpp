#include "operators/window/window_grid.h"

#include <numeric>

namespace weir::operators {

// Windows of up to an hour keep their length when the clocks change, so only the zone's part-hour offset
// matters.
WindowGrid::WindowGrid(TimeWindow window)
    : window_(std::move(window)),
      pane_(std::gcd(window_.size, window_.every)),
      follows_clock_changes_(!window_.zone.is_utc() && (window_.size > kHour || kHour % window_.every != 0)) {
  constexpr Timestamp kStartOf2025 = 1'735'689'600 * kSecond;
  if (!follows_clock_changes_) offset_ = window_.zone.to_local(kStartOf2025) - kStartOf2025;
}

WindowGrid::Pane WindowGrid::pane_of(Timestamp time) const {
  const std::int64_t local = follows_clock_changes_ ? window_.zone.to_local(time) : time + offset_;
  std::int64_t position = floor_div(local, pane_) * pane_;
  // The second pass through a repeated hour belongs to that hour's last pane.
  while (time_at(position + pane_) <= time) position += pane_;
  return {position, time_at(position), time_at(position + pane_)};
}

}  // namespace weir::operators
