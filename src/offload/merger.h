#pragma once

#include <deque>
#include <functional>
#include <map>
#include <unordered_map>

#include "offload/plan.h"

namespace weir::offload {

// Puts the rows that a splitter's instances give back in the order of their windows.
class Merger {
 public:
  static constexpr Micros kPatience = 2 * kSecond;
  static constexpr std::size_t kMaxHeld = 1'000'000;
  struct Row {
    std::int64_t key = 0;
    std::int64_t window = 0;
    std::string bytes;
  };
  using Release = std::function<void(const Row&)>;

  Merger(Window::Kind kind, Release release) : kind_(kind), release_(std::move(release)) {}

  // A count window's row goes out once its key's earlier ones have; a time window's waits for close_before().
  void add(Row row, Instant now);
  // No instance has more to say of the time windows before that one.
  void close_before(std::int64_t window);
  // Stops waiting for count windows that a later one has waited kPatience for.
  void expire(Instant now);

  std::size_t held() const { return held_.size(); }
  // Count windows that never came, and time windows that came too late.
  std::uint64_t lost() const { return lost_; }

 private:
  using Place = std::pair<std::int64_t, std::int64_t>;  // (key, window) by count; (window, key) by time.
  void release_run(std::int64_t key);
  void give_up_oldest();

  Window::Kind kind_;
  Release release_;
  std::map<Place, Row> held_;
  std::unordered_map<std::int64_t, std::int64_t> next_;  // Each key's next count window.
  std::deque<std::pair<Instant, Place>> waiting_since_;
  std::int64_t closed_before_ = INT64_MIN;
  std::uint64_t lost_ = 0;
};

}  // namespace weir::offload
