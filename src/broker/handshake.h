#pragma once

#include "broker/state.h"
#include "mqtt/decode.h"

namespace weir::broker {

// Connects the client, refuses it, or pauses it until its password has been checked.
void on_connect(State& state, Client& client, const mqtt::Frame& frame);

void on_password_checked(State& state, std::uint64_t client_id, access::Verdict verdict);

}  // namespace weir::broker
