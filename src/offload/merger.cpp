#include "offload/merger.h"

namespace weir::offload {

void Merger::add(Row row, Instant now) {
  if (kind_ == Window::Kind::Time) {
    if (row.window < closed_before_) {
      ++lost_;
      return;
    }
    const Place place{row.window, row.key};
    held_.emplace(place, std::move(row));
    if (held_.size() > kMaxHeld) close_before(held_.begin()->first.first + 1);
    return;
  }
  std::int64_t& next = next_[row.key];
  if (row.window < next) return;  // A duplicate, or one that has been counted as lost.
  if (row.window == next) {
    release_(row);
    ++next;
    return release_run(row.key);
  }
  const Place place{row.key, row.window};
  held_.emplace(place, std::move(row));
  waiting_since_.emplace_back(now, place);
  while (!held_.contains(waiting_since_.front().second) || waiting_since_.size() > kMaxHeld) {
    give_up_oldest();
    if (waiting_since_.empty()) break;
  }
}

void Merger::release_run(std::int64_t key) {
  std::int64_t& next = next_[key];
  for (auto row = held_.find({key, next}); row != held_.end() && row->first == Place{key, next}; ++next) {
    release_(row->second);
    row = held_.erase(row);
  }
}

void Merger::close_before(std::int64_t window) {
  closed_before_ = std::max(closed_before_, window);
  for (auto row = held_.begin(); row != held_.end() && row->first.first < closed_before_;
       row = held_.erase(row))
    release_(row->second);
}

void Merger::expire(Instant now) {
  while (!waiting_since_.empty() && waiting_since_.front().first + kPatience <= now) give_up_oldest();
}

void Merger::give_up_oldest() {
  const auto [key, window] = waiting_since_.front().second;
  waiting_since_.pop_front();
  for (std::int64_t& next = next_[key]; next <= window; release_run(key)) {
    const std::int64_t first_held = held_.lower_bound({key, next})->first.second;
    lost_ += static_cast<std::uint64_t>(first_held - next);
    next = first_held;
  }
}

}  // namespace weir::offload
