#pragma once

#include "broker/state.h"

namespace weir::broker {

// May pause the client instead, having done nothing.
mqtt::Decoded<> on_subscribe(State& state, Client& client, const mqtt::Subscribe& subscribe);
mqtt::Decoded<> on_unsubscribe(State& state, Client& client, const mqtt::Subscribe& unsubscribe);

}  // namespace weir::broker
