#pragma once

#include "broker/delivery.h"
#include "broker/local.h"

// What the broker does for a cluster: it knows what this node wants, holds publishers until their messages
// have left, and settles retained messages that were published on different nodes.
namespace weir::broker {

// Counts a subscription in (+1) or out (-1), as its session stands.
void count_interest(State& state, const Subscription& subscription, int change);
// After a client has come to its session (+1), or left it (-1).
void count_attendance(State& state, const Session& session, int change);
void set_only_here(State& state, Session& session, bool only_here);
std::vector<Interest> list_interest(const State& state);

void set_holding(State& state, Session& session, bool holding);
// Notes which of the recipients hold the publisher of a message that has its sequence.
void begin_holds(State& state, std::span<const Recipient> recipients, const Routed& routed);
// Up to what the consumer has acknowledged.
void end_holds(State& state, Session& session, ChannelId channel);

// Later than whatever the topic has had, so that a retained message published here replaces it everywhere.
Timestamp next_retained_time(State& state, const Message& message);
// Whether a retained message from another node is later than what the topic has had. Every node judges alike.
bool is_latest(State& state, const Message& message, bool if_same);
// Remembers a removal, so that an older message from elsewhere cannot undo it.
void note_removal(State& state, const Message& message, std::string_view stored_key = {});
// Retained messages and removals.
std::vector<SharedMessage> retained_history(State& state);

}  // namespace weir::broker
