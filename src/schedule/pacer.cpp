#include "schedule/pacer.h"

#include <algorithm>

namespace weir::schedule {

void Pacer::on_sent(std::uint16_t packet_id, std::size_t unacknowledged, Instant now) {
  // Of messages that leave together, the last has the most to tell.
  if (timed_ != 0 && now != sent_) return;
  timed_ = packet_id;
  bytes_ahead_ = unacknowledged;
  sent_ = now;
}

void Pacer::on_acknowledged(std::uint16_t packet_id, Micros deadline, Instant now) {
  if (packet_id != timed_) return;
  timed_ = 0;
  const Micros trip = std::max<Micros>(now - sent_, 1);
  shortest_trip_ = std::min(shortest_trip_, trip);
  // A quarter more than the shortest trip allows for the link's own jitter.
  const Micros allowed = shortest_trip_ + std::max(deadline / 2, shortest_trip_ / 4);
  const double growth = std::min(2.0, static_cast<double>(allowed) / static_cast<double>(trip));
  const auto drained = static_cast<std::size_t>(static_cast<double>(bytes_ahead_) * growth);
  // A quick trip with the window half empty is no reason to shrink it.
  window_ = std::max(drained, trip <= allowed ? window_ : std::max(kLeastWindow, window_ / 2));
}

}  // namespace weir::schedule
