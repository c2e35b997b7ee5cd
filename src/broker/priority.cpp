#include "broker/priority.h"

#include <algorithm>

#include "broker/records.h"

namespace weir::broker {
namespace {

// A message that is late already ranks as if it had just come, or a backlog would make everything late.
Timestamp due(const State& state, const Entry& entry) {
  const Micros deadline = state.channels.settings(entry.channel).deadline;
  if (deadline == kNever) return kNever;
  const Timestamp promised = entry.message->arrival + deadline;
  return promised >= state.now.wall ? promised : state.now.wall + deadline;
}

const Entry* earliest(const State& state, std::span<const Entry* const> heads) {
  const auto rank = [&](const Entry* entry) { return std::pair(due(state, *entry), entry->sequence); };
  const Entry* best = nullptr;
  for (const Entry* head : heads) {
    if (head != nullptr && (best == nullptr || rank(head) < rank(best))) best = head;
  }
  return best;
}

bool is_less_urgent(const State& state, std::size_t channel, const Entry& than) {
  return state.channels.settings(channel).deadline > state.channels.settings(than.channel).deadline;
}

// The channels that `first` overtakes have their turns in rotation.
const Entry* next_overtaken(const State& state, Session& session, std::span<const Entry* const> heads,
                            const Entry& first) {
  for (std::size_t step = 1; step <= heads.size(); ++step) {
    const std::size_t channel = (session.last_overtaken + step) % heads.size();
    if (heads[channel] == nullptr || !is_less_urgent(state, channel, first)) continue;
    session.last_overtaken = static_cast<ChannelId>(channel);
    return heads[channel];
  }
  return nullptr;
}

bool overtakes(const State& state, const Session& session, const Entry& entry) {
  for (std::size_t channel = 0; channel < session.queues.size(); ++channel) {
    if (!session.queues[channel].empty() && is_less_urgent(state, channel, entry)) return true;
  }
  return false;
}

}  // namespace

Sequence oldest_queued(const Session& session) {
  Sequence oldest = UINT64_MAX;
  for (const Queue& queue : session.queues) oldest = std::min(oldest, queue.oldest());
  return oldest;
}

const Entry* choose_by_deadline(const State& state, Session& session, std::span<const Entry* const> heads) {
  // A topic that has changed channel may be in two queues, so what is older than the change goes in order.
  if (const Sequence oldest = oldest_queued(session); oldest < state.channels.layout_since) {
    const auto found =
        std::ranges::find_if(heads, [&](const Entry* head) { return head && head->sequence == oldest; });
    return found == heads.end() ? nullptr : *found;
  }
  const Entry* first = earliest(state, heads);
  if (first == nullptr) return nullptr;
  if (!overtakes(state, session, *first)) {
    session.overtaking = 0;
  } else if (session.overtaking < kMaxOvertaking) {
    ++session.overtaking;
  } else if (const Entry* overtaken = next_overtaken(state, session, heads, *first)) {
    session.overtaking = 0;
    return overtaken;
  }
  return first;
}

void apply_channels(State& state) {
  Channels& channels = state.channels;
  channels.configure(state.settings.channels);
  const bool moved = channels.layout() != channels.stored_layout;
  if (moved) {
    channels.stored_layout = channels.layout();
    channels.layout_since = state.next_sequence;
    records::put_channels(state);
  }
  for (const auto& [id, session] : state.sessions) {
    session->tightest_deadline = kNever;
    for (const auto& [text, subscription] : session->subscriptions)
      session->note_deadline(channels.tightest_deadline(subscription.parsed.filter));
    for (std::size_t channel = 0; channel < session->queues.size(); ++channel) {
      if (moved || channels.settings(channel).overflow != Overflow::kLatest)
        session->queues[channel].newest.reset();
    }
  }
}

}  // namespace weir::broker
