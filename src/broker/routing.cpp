#include "broker/routing.h"

#include <algorithm>
#include <span>

#include "base/log.h"
#include "broker/delivery.h"
#include "broker/diversion.h"
#include "broker/matching.h"
#include "broker/overflow.h"
#include "broker/peers.h"

namespace weir::broker {
namespace {

struct Needs {
  bool log = false;
  bool durability = false;
  bool patience = false;
  bool room = false;
};

Needs plan(const State& state, std::span<Recipient> recipients, const Routed& routed, Needs needs = {}) {
  for (Recipient& recipient : recipients) {
    recipient.channel = recipient.session->queue_for(routed.channel);
    recipient.placement = place(state, recipient, routed);
    if (recipient.channel != kDefaultChannel && recipient.handling.qos > 0)
      needs.room |= refuses_more(state, *recipient.session, recipient.channel);
    if (recipient.is_logged()) {
      needs.log = true;
      needs.durability |= recipient.session->durable;
    }
    if (recipient.session->local) needs.patience |= is_behind(state, *recipient.session);
  }
  return needs;
}

void dispatch(State& state, std::span<const Recipient> recipients, Routed& routed, bool log) {
  routed.sequence = state.next_sequence++;
  state.work += recipients.size();
  if (log) routed.stored_bytes = state.journal.append(routed.sequence, routed.message, recipients);
  if (state.cluster.holders > 0) begin_holds(state, recipients, routed);
  deliver(state, recipients, routed);
}

void dispatch_alone(State& state, Recipient& recipient, Routed& routed) {
  dispatch(state, {&recipient, 1}, routed, plan(state, {&recipient, 1}, routed).log);
}

// The broker's own figures are made afresh at each start.
bool is_stored(std::string_view topic) { return !topic.starts_with("$SYS/"); }

void expire_retained(State& state) {
  for (const std::string& topic : state.retained.expire(state.now.wall))
    state.journal.note_retained(topic, 0);
}

bool has_retained_room(State& state, const Message& message) {
  expire_retained(state);
  return !is_stored(message.topic) || state.retained.has_room(message, state.settings.retained_bytes);
}

// Empty if nothing stands in the way.
std::string_view obstacle_to_retaining(State& state, const Message& message) {
  // Nothing else holds back QoS 0, so the changes that wait for the disk would grow without end.
  if (message.qos == 0 && state.journal.failing && is_disk_behind(state) && is_stored(message.topic))
    return "the store cannot be written";
  return has_retained_room(state, message) ? "" : "retained messages are at their limit";
}

void retain(State& state, Message message) {
  if (const std::string_view obstacle = obstacle_to_retaining(state, message); !obstacle.empty()) {
    ++state.counts.messages_refused;
    log::warning("a message on '{}' was not retained: {}", message.topic, obstacle);
    if (state.retained.find(message.topic) == nullptr) return;
    message.payload = {};  // The older one must not pass for the newest.
  }
  state.retained.keep(message);
  if (!is_stored(message.topic)) return;
  state.journal.note_retained(message.topic, message.size());
  // A node that has left its cluster may still know of removals.
  if (state.settings.clustered || state.cluster.removals.find(message.topic)) note_removal(state, message);
}

void dispatch_matches(State& state, Routed& routed, bool log) {
  if (state.cluster.diverter != nullptr) divert(state, routed.message);
  dispatch(state, state.matches.recipients, routed, log);
  for (Recipient& repeat : state.matches.repeats) dispatch_alone(state, repeat, routed);
}

void route_matches(State& state, Routed& routed, bool log) {
  if (state.tap) state.tap->note(routed.message);
  if (!routed.message.retain || !routed.message.origin.empty()) return dispatch_matches(state, routed, log);
  Message message = routed.message;
  if (state.settings.clustered) message.arrival = next_retained_time(state, message);
  retain(state, message);
  Routed retained{.message = message, .channel = routed.channel};
  dispatch_matches(state, retained, log);
}

Admission offer_matched(State& state, Routed& routed, const Session& publisher) {
  const Message& message = routed.message;
  state.subscriptions.match(message, &publisher, state.matches);
  const Needs first = plan(state, state.matches.recipients, routed);
  const Needs needs = plan(state, state.matches.repeats, routed, first);
  if (needs.room && message.qos > 0) return Admission::kQueueFull;
  const bool stores_retained = message.retain && message.qos > 0;
  const bool stores_packet_id = message.qos == 2 && publisher.durable;
  if (needs.log || stores_retained || stores_packet_id) {
    // Clearing a retained message makes room, so it is let through a disk that is merely nearly full.
    const bool frees_room = !needs.log && message.retain && message.payload.empty() && !state.journal.failing;
    if (state.journal.refuses() && !frees_room && message.qos > 0) return Admission::kDiskFull;
    if (state.journal.refuses() && message.qos == 0) {
      // Only a consumer that logs QoS 0 brings this here, and the others should not lose it for that.
      std::erase_if(state.matches.recipients,
                    [](const Recipient& recipient) { return recipient.is_logged(); });
      ++state.counts.dropped_qos0;
      route_matches(state, routed, false);
      return Admission::kDone;
    }
    if (is_disk_behind(state)) return Admission::kBehind;
    if (stores_retained && !has_retained_room(state, message)) return Admission::kRetainedFull;
  }
  if (needs.patience) return Admission::kBehind;
  route_matches(state, routed, first.log);
  return needs.durability || stores_retained || stores_packet_id ? Admission::kDoneOnceDurable
                                                                 : Admission::kDone;
}

}  // namespace

Admission offer(State& state, const Message& message, Client& publisher) {
  Routed routed{.message = message, .channel = state.channels.of(message.topic)};
  if (has_content_work(state, publisher)) {
    const Screening screening = screen(state, message, routed.channel, publisher);
    if (screening != Screening::kMatched)
      return screening == Screening::kHeld ? Admission::kMatching : Admission::kDone;
  }
  return offer_matched(state, routed, *publisher.session);
}

void publish(State& state, const Message& message, const Session* publisher) {
  const bool is_will = publisher != nullptr && !publisher->local;
  if (is_will && queue_behind_jobs(state, message, *publisher)) return;
  if (!state.content.empty()) match_at_once(state, message);
  publish_matched(state, message, publisher);
}

void publish_matched(State& state, const Message& message, const Session* publisher) {
  state.subscriptions.match(message, publisher, state.matches);
  Routed routed{.message = message, .channel = state.channels.of(message.topic)};
  route_matches(state, routed, plan(state, state.matches.recipients, routed).log);
}

void publish_forwarded(State& state, Message message, const Session* publisher, Commit::Forwarded forwarded) {
  if (message.retain) {
    message.retain = is_latest(state, message, !forwarded.catches_up);
    if (message.retain) retain(state, message);
  }
  if (forwarded.catches_up && !message.retain) return;
  // Another node's clock must not move the rules' time forward.
  message.arrival = std::min(message.arrival, state.now.wall);
  state.matches.shares = forwarded.shares;
  publish(state, message, publisher);
  state.matches.shares = {};
}

void queue_retained(State& state, Session& peer, std::span<const std::string> except_origins) {
  expire_retained(state);
  for (const SharedMessage& message : retained_history(state)) {
    if (std::ranges::find(except_origins, message->origin) != except_origins.end()) continue;
    Recipient recipient{&peer, {1, true}};
    Routed routed{*message, message, true, state.channels.of(message->topic)};
    dispatch_alone(state, recipient, routed);
  }
}

std::vector<SharedMessage> retained_matching(State& state, std::string_view filter) {
  expire_retained(state);
  return state.retained.matching(filter, state.work);
}

void send_retained(State& state, const Subscription& subscription,
                   const std::vector<SharedMessage>& messages) {
  for (const SharedMessage& message : messages) {
    Recipient recipient{subscription.session, {0, true}};
    apply_subscription(subscription, message->qos, recipient.handling);
    Routed routed{*message, message, true, state.channels.of(message->topic)};
    dispatch_alone(state, recipient, routed);
  }
}

bool is_disk_behind(const State& state) {
  return state.journal.backlog_bytes() >= state.settings.backlog_bytes;
}

}  // namespace weir::broker
