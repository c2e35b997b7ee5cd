#pragma once

#include <functional>

#include "net/address.h"
#include "probe/tally.h"

namespace weir::probe {

struct Load {
  std::optional<net::Address> to;    // With none, packets go straight to the probe's own first socket.
  std::vector<net::Address> listen;  // With none, packets are expected back at the socket that sent them.
  double per_second = 0;
  std::uint32_t count = 0;
  std::uint32_t burst = 1;  // So many packets are due at once.
  Micros wait = 0;          // For stragglers, after the last packet.
};

// Sends each packet when it is due, whatever has or has not come back. `stop` ends the sending early.
Result<Outcome> run_load(const Load& load, Packets packets, const std::function<bool()>& stop);

}  // namespace weir::probe
