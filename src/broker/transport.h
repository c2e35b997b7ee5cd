#pragma once

#include "broker/sessions.h"

// What a transport calls, beside admit() and close().
namespace weir::broker {

// Handles the whole packets at the start of `bytes`, and returns how many bytes those were. It stops
// early if the client is paused or closed; the rest must be offered again.
std::size_t receive(State& state, Client& client, std::string_view bytes);

// The socket has taken some or none of the output that was taken from the outbox, but not all.
void on_blocked(State& state, Client& client, bool made_progress);
// It has taken all of it.
void on_drained(State& state, Client& client);
// Whether on_drained() would do anything.
bool awaits_drain(const Client& client);

}  // namespace weir::broker
