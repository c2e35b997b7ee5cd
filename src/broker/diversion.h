#pragma once

#include "broker/state.h"

namespace weir::broker {

// Offers a QoS 0 message to ConsumerOptions::divert, with the nodes of the peers that it matched, and takes
// those that were served off the recipients. A peer's name ends in a dot and its node's.
void divert(State& state, const Message& message);

}  // namespace weir::broker
