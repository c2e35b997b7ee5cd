#include "probe/tally.h"

#include <algorithm>

namespace weir::probe {

Nanos Outcome::quantile(double share) const {
  const auto rank = static_cast<std::size_t>(std::ceil(share * static_cast<double>(latencies.size())));
  return latencies[std::clamp<std::size_t>(rank, 1, latencies.size()) - 1];
}

void Tally::left(std::uint64_t sequence, Stamp stamp) {
  if (sequence >= departures_.size()) return;
  Departure& known = departures_[sequence];
  if (stamp.software != 0 && !std::exchange(known.by_driver, true)) known.stamp.software = stamp.software;
  if (known.stamp.hardware == 0) known.stamp.hardware = stamp.hardware;
}

void Tally::arrived(std::size_t listener, std::optional<std::uint64_t> sequence, Stamp stamp) {
  if (!sequence || *sequence >= departures_.size()) {
    ++outcome_.foreign;
    return;
  }
  std::uint64_t& reached = departures_[*sequence].reached;
  const std::uint64_t here = std::uint64_t{1} << listener;
  if ((reached & here) != 0) {
    ++outcome_.duplicates;
    return;
  }
  if (reached == 0) ++outcome_.received;
  reached |= here;
  if (*sequence < next_expected_[listener]) ++outcome_.reordered;
  next_expected_[listener] = std::max(next_expected_[listener], *sequence + 1);
  arrivals_.push_back({*sequence, stamp});
}

Outcome Tally::finish() {
  outcome_.sent = departures_.size();
  outcome_.copies = arrivals_.size();
  // Cards skip stamps under load, and the two clocks are never mixed in one result.
  outcome_.by_hardware = !arrivals_.empty() && std::ranges::all_of(arrivals_, [&](const Arrival& arrival) {
    return arrival.stamp.hardware != 0 && departures_[arrival.sequence].stamp.hardware != 0;
  });
  const auto clock = outcome_.by_hardware ? &Stamp::hardware : &Stamp::software;
  outcome_.latencies.reserve(arrivals_.size());
  for (const Arrival& arrival : arrivals_)
    outcome_.latencies.push_back(arrival.stamp.*clock - departures_[arrival.sequence].stamp.*clock);
  std::ranges::sort(outcome_.latencies);
  return std::move(outcome_);
}

}  // namespace weir::probe
