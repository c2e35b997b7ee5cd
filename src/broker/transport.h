#pragma once

#include "broker/sessions.h"

// What a transport calls, beside admit() and close().
namespace weir::broker {

struct Received {
  std::size_t bytes = 0;
  bool yielded = false;  // It has had its share of this turn: offer the rest in the next.
};

// Handles the whole packets at the start of `bytes`. It also stops if the client is closed, or paused, in
// which case the rest must be offered again once it is resumed. Call it too when Client::has_retry_due().
Received receive(State& state, Client& client, std::string_view bytes);

// The socket has taken some or none of the output that was taken from the outbox, but not all.
void on_blocked(State& state, Client& client, bool made_progress);
// It has taken all of it.
void on_drained(State& state, Client& client);
// Whether on_drained() would do anything.
bool awaits_drain(const Client& client);

// If so, what the kernel has yet to send should be kept to kShortOutputBytes.
inline bool expects_urgent_messages(const Client& client) {
  return client.session != nullptr && client.session->tightest_deadline != kNever;
}

}  // namespace weir::broker
