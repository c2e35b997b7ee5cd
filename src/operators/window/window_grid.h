#pragma once

#include "operators/window/windows.h"

namespace weir::operators {

// Where time windows lie. A position is a time on the zone's wall clock; windows start at multiples of
// `every`, and are made of panes that no window boundary cuts.
class WindowGrid {
 public:
  explicit WindowGrid(TimeWindow window);

  struct Pane {
    std::int64_t position = 0;
    Timestamp start = 0;
    Timestamp end = 0;
  };
  Pane pane_of(Timestamp time) const;
  // The position of the first window that ends after the pane starts. It lies past the pane if that is in a
  // gap.
  std::int64_t first_window(std::int64_t pane) const {
    return (floor_div(pane - window_.size, window_.every) + 1) * window_.every;
  }
  Timestamp time_at(std::int64_t position) const {
    return follows_clock_changes_ ? window_.zone.from_local(position) : position - offset_;
  }
  const TimeWindow& window() const { return window_; }

 private:
  TimeWindow window_;
  Micros pane_;
  bool follows_clock_changes_;
  Micros offset_ = 0;
};

}  // namespace weir::operators
