#pragma once

#include <vector>

#include "probe/packets.h"

namespace weir::probe {

// When a packet passed, by the system's clock and by the card's. Zero where there was no stamp.
struct Stamp {
  Nanos software = 0;
  Nanos hardware = 0;
};

struct Outcome {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;    // Packets that reached at least one listener.
  std::uint64_t copies = 0;      // Arrivals, counting a packet once for each listener that it reached.
  std::uint64_t duplicates = 0;  // Further arrivals at the same listener.
  std::uint64_t reordered = 0;   // Copies that came after a later packet, as in RFC 4737.
  std::uint64_t foreign = 0;     // Datagrams that were not this run's.
  std::uint64_t overflowed = 0;  // Dropped by the probe's own sockets.
  Nanos sending_time = 0;
  Nanos most_behind = 0;  // How late the probe was in sending a packet, at worst.
  bool by_hardware = false;
  std::vector<Nanos> latencies;  // One for each copy, ascending.

  // By nearest rank. There must be a latency.
  Nanos quantile(double share) const;
};

// Matches arrivals with departures.
class Tally {
 public:
  static constexpr std::size_t kMaxListeners = 64;

  explicit Tally(std::size_t listeners) : next_expected_(listeners) {}

  // Packets are numbered from 0.
  void sent(Nanos at) { departures_.push_back({{at}}); }
  // A stamp taken nearer to the wire. It may come after the packet has. Only the first of each kind counts:
  // a packet that stays in this machine is stamped again by every virtual link that it crosses.
  void left(std::uint64_t sequence, Stamp stamp);
  void arrived(std::size_t listener, std::optional<std::uint64_t> sequence, Stamp stamp);

  Outcome finish();

 private:
  struct Departure {
    Stamp stamp;
    std::uint64_t reached = 0;  // A bit for each listener.
    bool by_driver = false;
  };
  struct Arrival {
    std::uint64_t sequence = 0;
    Stamp stamp;
  };

  std::vector<Departure> departures_;
  std::vector<Arrival> arrivals_;
  std::vector<std::uint64_t> next_expected_;
  Outcome outcome_;
};

}  // namespace weir::probe
