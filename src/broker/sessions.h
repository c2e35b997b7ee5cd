#pragma once

#include "broker/state.h"

namespace weir::match {
struct ContentFilter;
}

// The life cycle of connections, sessions, wills and subscriptions.
namespace weir::broker {

// An id of 0 makes a new one.
Session& create_session(State& state, std::string_view name, bool local, SessionId id = 0);
// Its client, if any, must have been closed. A will that is still waiting is published.
void end_session(State& state, Session& session);
// Returns the old one. Either may be null.
std::unique_ptr<Will> replace_will(State& state, Session& session, std::unique_ptr<Will> will);
std::size_t will_cost(const Will* will);
// Starts the will's delay and the session's expiry, from `session.left`.
void schedule_absence(State& state, Session& session);
void refresh_permissions(const State& state, Session& session);
SessionInfo describe(const Session& session);

// `text` must be valid. Replaces a subscription to the same text. Neither records the change.
// `filter` is wanted.condition compiled, or null if that is empty; only with one can it fail.
Result<Subscription*> add_subscription(State& state, Session& session, std::string_view text,
                                       const Subscription& wanted, const match::ContentFilter* filter);
bool remove_subscription(State& state, Session& session, std::string_view text);

// Takes in a new connection, and closes it if there are too many.
void admit(State& state, Client& client);
// Ends the connection, with a DISCONNECT if there is a reason and the client speaks MQTT 5. `why` is
// logged unless it is empty. The broker forgets the client once its transport has been told.
void close(State& state, Client& client, std::optional<mqtt::Reason> reason, std::string_view why);
void arm_client_timer(State& state, Client& client);

void fire_timers(State& state);

// How the log names a client.
std::string label(const Client& client);
bool may_publish(const Session& session, std::string_view topic);

}  // namespace weir::broker
