#include "broker/peers.h"

#include <algorithm>

#include "broker/output.h"

namespace weir::broker {
namespace {

constexpr Micros kRemovalMemory = 30 * kDay;
constexpr std::size_t kMaxRemovalBytes = 64 << 20;

bool is_interest(const State& state, const Subscription& subscription) {
  const auto& [group, filter, where] = subscription.parsed;
  // Only a consumer can ask for a topic under "$share" itself, and its text would read as a group.
  return state.settings.clustered && !subscription.only_here && !subscription.session->takes_only_here() &&
         mqtt::Levels(filter).next() != "$SYS" && !(group.empty() && filter.starts_with("$share/"));
}

std::string interest_text(const Subscription& subscription) {
  const auto& [group, filter, where] = subscription.parsed;
  return fmt::format("{}{}{}", group.empty() ? "" : fmt::format("$share/{}/", group),
                     subscription.condition.empty() ? "" : mqtt::where_prefix(subscription.condition),
                     filter);
}

void change_interest(State& state, const Subscription& subscription, int subscribers, int attended) {
  if (!is_interest(state, subscription)) return;
  const auto found = state.cluster.interest.try_emplace(interest_text(subscription)).first;
  ClusterState::Subscribers& count = found->second;
  const auto seen_from_outside = [&] { return std::pair(count.all > 0, count.attended > 0); };
  const auto before = seen_from_outside();
  count.all += subscribers;
  if (!subscription.parsed.group.empty()) count.attended += attended;
  if (seen_from_outside() == before) return;
  if (count.all == 0) state.cluster.interest.erase(found);
  for (const auto& watcher : state.cluster.interest_watchers) {
    if (std::ranges::count(state.ready_consumers, watcher) == 0) state.ready_consumers.push_back(watcher);
  }
}

void release_through(State& state, Fifo<Sequence>& held, Sequence through) {
  while (!held.empty() && held.front() <= through) {
    const auto hold = state.cluster.holds.find(held.pop());
    if (--hold->second == 0) state.cluster.holds.erase(hold);
  }
}

const Message* last_word(State& state, std::string_view topic) {
  const Message* kept = state.retained.find(topic);
  return kept != nullptr ? kept : state.cluster.removals.find(topic);
}

}  // namespace

void count_interest(State& state, const Subscription& subscription, int change) {
  change_interest(state, subscription, change, subscription.session->client != nullptr ? change : 0);
}

void count_attendance(State& state, const Session& session, int change) {
  if (!state.settings.clustered) return;
  for (const auto& [text, subscription] : session.subscriptions) {
    if (!subscription.parsed.group.empty()) change_interest(state, subscription, 0, change);
  }
}

void set_only_here(State& state, Session& session, bool only_here) {
  if (session.local->only_here == only_here) return;
  for (const auto& [text, subscription] : session.subscriptions) count_interest(state, subscription, -1);
  session.local->only_here = only_here;
  for (const auto& [text, subscription] : session.subscriptions) count_interest(state, subscription, 1);
}

std::vector<Interest> list_interest(const State& state) {
  std::vector<Interest> all;
  all.reserve(state.cluster.interest.size());
  for (const auto& [text, count] : state.cluster.interest)
    all.push_back({text, text.starts_with("$share/") && count.attended == 0});
  return all;
}

void set_holding(State& state, Session& session, bool holding) {
  LocalEnd& local = *session.local;
  if (!session.durable || std::exchange(local.holding, holding) == holding) return;
  state.cluster.holders += holding ? 1 : -1;
  if (holding) return;
  for (auto& [channel, held] : local.held) release_through(state, held, UINT64_MAX);
  release_held_output(state);
}

void begin_holds(State& state, std::span<const Recipient> recipients, const Routed& routed) {
  if (routed.message.qos == 0 || routed.borrowed) return;
  for (const Recipient& recipient : recipients) {
    LocalEnd* local = recipient.session->local.get();
    if (local == nullptr || !local->holding) continue;
    local->held[recipient.channel].push(routed.sequence);
    ++state.cluster.holds[routed.sequence];
    state.cluster.last_held = routed.sequence;
  }
}

void end_holds(State& state, Session& session, ChannelId channel) {
  if (!session.local->holding) return;
  release_through(state, session.local->held[channel], session.queue(channel).acknowledged_through);
  release_held_output(state);
}

Timestamp next_retained_time(State& state, const Message& message) {
  const Message* last = last_word(state, message.topic);
  return last == nullptr ? message.arrival : std::max(message.arrival, last->arrival + 1);
}

bool is_latest(State& state, const Message& message, bool if_same) {
  const Message* last = last_word(state, message.topic);
  if (last == nullptr) return true;
  if (message.arrival != last->arrival) return message.arrival > last->arrival;
  if (if_same && message.origin == last->origin) return true;
  return message.payload > (last == state.retained.find(message.topic) ? last->payload : "");
}

void note_removal(State& state, const Message& message, std::string_view stored_key) {
  Retained& removals = state.cluster.removals;
  // A store of retained messages keeps only those with a payload.
  const bool removed = message.payload.empty();
  removals.keep({.topic = message.topic,
                 .payload = removed ? "-" : "",
                 .arrival = message.arrival,
                 .expires = message.arrival + kRemovalMemory,
                 .origin = message.origin},
                stored_key);
  for (Timestamp horizon = state.now.wall;; horizon = removals.next_expiry() + 1) {
    for (const std::string& topic : removals.expire(horizon)) state.journal.note_retained(topic, 0);
    if (removals.bytes() <= kMaxRemovalBytes) return;
  }
}

std::vector<SharedMessage> retained_history(State& state) {
  std::vector<SharedMessage> history = state.retained.all();
  std::erase_if(history, [](const SharedMessage& message) { return message->topic.starts_with("$SYS/"); });
  for (const SharedMessage& removal : state.cluster.removals.all()) {
    history.push_back(share(
        {.topic = removal->topic, .arrival = removal->arrival, .retain = true, .origin = removal->origin}));
  }
  return history;
}

}  // namespace weir::broker
