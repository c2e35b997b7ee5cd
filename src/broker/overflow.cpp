#include "broker/overflow.h"

#include <bit>

#include "base/log.h"
#include "broker/delivery.h"

namespace weir::broker {
namespace {

constexpr std::size_t kScarceMemoryBytes = 64 << 10;

Overflow overflow_of(const State& state, ChannelId channel) {
  return state.channels.settings(channel).overflow;
}

// Messages in flight are older still than those dropped, and would pin the log behind them.
std::size_t abandon_in_flight(Session& session, ChannelId channel) {
  std::size_t abandoned = 0;
  for (auto& slot : session.window.slots()) {
    if (!slot.item.message || slot.item.channel != channel) continue;
    slot.item = {};
    ++abandoned;
  }
  return abandoned;
}

// Only while half of the line is out of date, which bounds the work of going round it.
bool is_worth_keeping(const Queue& queue, const Entry& entry) {
  const bool reliable = entry.handling.qos > 0;
  const std::size_t in_line = reliable ? queue.count() - queue.loose_count() : queue.loose_count();
  return queue.newest && 2 * queue.newest->topics(reliable) <= in_line &&
         queue.newest->is_newest(reliable, entry.message->topic, entry.sequence);
}

void move_to_back(State& state, Session& session, const Entry& entry) {
  const bool spills =
      entry.handling.qos > 0 && (!session.is_attended() || session.queues[entry.channel].has_spilled());
  const Recipient recipient{&session, entry.handling,
                            spills ? Recipient::Placement::kSpill : Recipient::Placement::kMemory,
                            entry.channel};
  Routed routed{*entry.message, entry.message, entry.borrowed, entry.channel, state.next_sequence++};
  if (recipient.is_logged())
    routed.stored_bytes = state.journal.append(routed.sequence, routed.message, {&recipient, 1});
  enqueue(state, recipient, routed);
}

// Returns whether the message was dropped; the last word on a topic may be kept instead.
bool remove_head(State& state, Session& session, Queue& queue, const Entry& head) {
  const bool keep = is_worth_keeping(queue, head);
  const Entry entry = pop(state, session, queue, head);
  if (keep) move_to_back(state, session, entry);
  return !keep;
}

// Spilled messages come through memory to be dropped.
void enforce_cap(State& state, Session& session, ChannelId channel) {
  Queue& queue = session.queues[channel];
  const auto must_cut = [&] {
    return queue.next_reliable() != nullptr && is_over_cap(state, session, channel);
  };
  if (!must_cut()) return;
  std::size_t dropped = abandon_in_flight(session, channel);
  while (must_cut()) dropped += remove_head(state, session, queue, *queue.next_reliable()) ? 1 : 0;
  queue.acknowledged_through = queue.taken_through();
  state.journal.note_progress(session);
  if (dropped == 0) return;
  session.dropped += dropped;
  state.counts.dropped_at_cap += dropped;
  state.channels[channel].dropped += dropped;
  log::warning("the queue of '{}' is at its cap of {} bytes: dropped its oldest messages, {} so far",
               session.name, state.settings.queue_bytes, session.dropped);
}

void shed_qos0(State& state, Session& session, ChannelId channel) {
  Queue& queue = session.queues[channel];
  while (makes_room_for_qos0(state, session, channel) && queue.loose_count() > 1 &&
         queue.memory_bytes() > memory_limit(state, session)) {
    if (remove_head(state, session, queue, *queue.next(false))) count_dropped_qos0(state, session, channel);
  }
}

}  // namespace

std::size_t memory_limit(const State& state, const Session& session) {
  const Settings& settings = state.settings;
  // Publishers stop well short of this; the rest is for local commits, which cannot be refused.
  if (session.pauses_publishers()) return 16 * settings.queue_memory_bytes;
  const bool scarce = state.counts.queue_memory_bytes > settings.total_queue_memory_bytes;
  return scarce ? std::min<std::size_t>(kScarceMemoryBytes, settings.queue_memory_bytes)
                : settings.queue_memory_bytes;
}

bool refuses_more(const State& state, const Session& session, ChannelId channel) {
  return overflow_of(state, channel) == Overflow::kRefuse && channel < session.queues.size() &&
         session.queues[channel].reliable_bytes() >= state.settings.queue_bytes;
}

bool makes_room_for_qos0(const State& state, const Session& session, ChannelId channel) {
  if (channel == kDefaultChannel || overflow_of(state, channel) == Overflow::kRefuse) return false;
  // A subscriber is owed every retained message.
  const Entry* oldest = session.queues[channel].next(false);
  return oldest == nullptr || !oldest->borrowed;
}

bool is_over_cap(const State& state, const Session& session, ChannelId channel) {
  if (session.pauses_publishers()) return false;
  const Queue& queue = session.queues[channel];
  if (overflow_of(state, channel) != Overflow::kRefuse)
    return queue.reliable_bytes() > state.settings.queue_bytes;
  // Rules, wills and bridges cannot be refused, so there is a second limit. It leaves out what is in memory,
  // since an accepted message counts for more once it is loaded.
  return queue.reliable_bytes() - queue.reliable_memory_bytes() > 2 * state.settings.queue_bytes;
}

void enforce_limits(State& state, Session& session) {
  for (std::size_t channel = 0; channel < session.queues.size(); ++channel) {
    enforce_cap(state, session, static_cast<ChannelId>(channel));
    shed_qos0(state, session, static_cast<ChannelId>(channel));
  }
}

void count_dropped_qos0(State& state, Session& session, ChannelId channel) {
  if (!session.is_attended()) return;
  ++state.counts.dropped_qos0;
  ++state.channels[channel].dropped;
  if (std::has_single_bit(++session.dropped)) {
    log::warning("'{}' is too far behind: dropped QoS 0 messages, {} so far", session.name, session.dropped);
  }
}

}  // namespace weir::broker
