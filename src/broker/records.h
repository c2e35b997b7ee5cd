#pragma once

#include "broker/state.h"

// How sessions, subscriptions and retained messages are laid out in the store's key-value spaces.
// Store::kFormatVersion covers all of it.
namespace weir::broker::records {

inline const std::string kMeta = "broker.meta";
inline const std::string kSessions = "broker.sessions";
inline const std::string kProgress = "broker.progress";
inline const std::string kSubscriptions = "broker.subscriptions";
inline const std::string kRetained = "broker.retained";
inline const std::string kChannels = "broker.channels";
inline const std::string kNextSequenceKey = "next_sequence";

// These do nothing in the store for a session that has nothing there.
void put_subscription(Journal& journal, std::string_view text, const Subscription& subscription);
void erase_subscription(Journal& journal, const Session& session, std::string_view text);
void erase_session(Journal& journal, const Session& session);

void put_channels(State& state);

// Closes the open group, with the sessions and retained messages that it names written into it.
Group seal(State& state);

// Each of the read_ functions returns false for a record that makes no sense.
bool read_next_sequence(State& state, const store::KeyValue& record);
bool read_channels(State& state, const store::KeyValue& record);
bool read_session(State& state, const store::KeyValue& record);
bool read_subscription(State& state, const store::KeyValue& record);
// Leaves each queue's position in its `acknowledged_through`, and the window without its messages.
bool read_progress(State& state, const store::KeyValue& record);
bool read_retained(State& state, const store::KeyValue& record);

}  // namespace weir::broker::records
