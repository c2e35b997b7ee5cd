#pragma once

#include <span>

#include "broker/state.h"

// From a session's queues to its client or consumer.
namespace weir::broker {

// A message on its way to its recipients. It is copied only if one of them has to keep it.
struct Routed {
  const SharedMessage& shared() {
    if (!copy) copy = share(message);
    return copy;
  }

  const Message& message;
  SharedMessage copy;
  bool borrowed = false;  // See Entry.
  ChannelId channel = 0;
  Sequence sequence = 0;
  std::size_t stored_bytes = 0;
};

// Decides where the message would go, and changes nothing.
Recipient::Placement place(const State& state, const Recipient& recipient, const Routed& routed);
void deliver(State& state, std::span<const Recipient> recipients, Routed& routed);
// For a placement in memory or on disk; it only adds to the queue.
void enqueue(State& state, const Recipient& recipient, Routed& routed);

// Moves whatever can move: drops past the cap, sends or signals, and asks for spilled messages.
void pump(State& state, Session& session);

// A PUBACK, PUBREC or PUBCOMP.
void on_acknowledgement(State& state, Client& client, const mqtt::Ack& ack);

// Adds a page of the log to the queue that it was read for.
void load_page(State& state, Session& session, ChannelId channel, const store::QueuePage& page);

// Leaves the queues of a durable session on disk only. A consumer goes back to its last acknowledgement.
void unload(State& state, Session& session);

Entry pop(State& state, Session& session, Queue& queue, const Entry& next);

// Whether a consumer that pauses publishers should.
bool is_behind(const State& state, const Session& session);

}  // namespace weir::broker
