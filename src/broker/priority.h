#pragma once

#include <span>

#include "broker/state.h"

// Which of a session's channels is served next.
namespace weir::broker {

// After this many messages have gone ahead of a less urgent channel, it has a turn.
inline constexpr std::uint8_t kMaxOvertaking = 15;

// Whether the channel may use all of the session's window; others leave room for those that may.
inline bool has_right_of_way(const State& state, const Session& session, std::size_t channel) {
  return session.tightest_deadline == kNever || session.overtaking >= kMaxOvertaking ||
         state.channels.settings(channel).deadline <= session.tightest_deadline;
}

// `heads` has, for each queue, what could be sent from it or null. The caller must send what is returned.
const Entry* choose_by_deadline(const State& state, Session& session, std::span<const Entry* const> heads);

template <typename Head>
const Entry* choose_next(State& state, Session& session, Head head_of) {
  if (session.queues.size() == 1) return head_of(kDefaultChannel);
  state.heads.clear();
  for (std::size_t channel = 0; channel < session.queues.size(); ++channel)
    state.heads.push_back(head_of(static_cast<ChannelId>(channel)));
  return choose_by_deadline(state, session, state.heads);
}

// Of all that the session has queued; the greatest Sequence if it has nothing.
Sequence oldest_queued(const Session& session);

// Puts state.settings.channels into force, for sessions and queues that exist too.
void apply_channels(State& state);

}  // namespace weir::broker
