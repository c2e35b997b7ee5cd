#pragma once

#include "broker/state.h"

namespace weir::broker {

// Notes that the transport keeps so much of the client's input, such as the start of a packet. While all
// clients together keep too much, the one that keeps most is disconnected, which may be this one.
void hold_input(State& state, Client& client, std::size_t bytes);
void release_input(State& state, Client& client);

}  // namespace weir::broker
