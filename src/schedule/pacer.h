#pragma once

#include <cstddef>
#include <cstdint>

#include "base/time.h"

namespace weir::schedule {

// Keeps the bytes that a peer has yet to acknowledge down to what it gets through in a round trip and half a
// deadline. That fills the link, and an urgent message sent behind them is still in time. It times one
// message at once.
class Pacer {
 public:
  static constexpr std::size_t kLeastWindow = 4 << 10;

  std::size_t window() const { return window_; }

  // `unacknowledged` includes this message.
  void on_sent(std::uint16_t packet_id, std::size_t unacknowledged, Instant now);
  void on_acknowledged(std::uint16_t packet_id, Micros deadline, Instant now);

 private:
  std::size_t window_ = 4 * kLeastWindow;
  Micros shortest_trip_ = kNever;
  std::uint16_t timed_ = 0;
  std::size_t bytes_ahead_ = 0;
  Instant sent_ = 0;
};

}  // namespace weir::schedule
