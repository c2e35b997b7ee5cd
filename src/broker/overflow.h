#pragma once

#include "broker/state.h"

// What happens to a queue that is full. Each of a session's channels has its limits to itself.
namespace weir::broker {

std::size_t memory_limit(const State& state, const Session& session);

// Whether QoS 1 and 2 messages for this queue must be refused.
bool refuses_more(const State& state, const Session& session, ChannelId channel);
// Whether a QoS 0 message that does not fit takes the place of an older one, rather than being dropped.
bool makes_room_for_qos0(const State& state, const Session& session, ChannelId channel);
// Whether a queue that nobody reads has to be read from the disk, so that it can be cut down.
bool is_over_cap(const State& state, const Session& session, ChannelId channel);

void enforce_limits(State& state, Session& session);
void count_dropped_qos0(State& state, Session& session, ChannelId channel);

}  // namespace weir::broker
