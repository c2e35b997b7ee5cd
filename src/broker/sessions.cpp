#include "broker/sessions.h"

#include <algorithm>

#include "base/check.h"
#include "base/log.h"
#include "broker/condition.h"
#include "broker/delivery.h"
#include "broker/input_memory.h"
#include "broker/output.h"
#include "broker/peers.h"
#include "broker/records.h"
#include "broker/routing.h"
#include "broker/system_topics.h"

namespace weir::broker {
namespace {

using mqtt::Reason;

void publish_will(State& state, Session& session) {
  const std::unique_ptr<Will> will = replace_will(state, session, nullptr);
  if (!will) return;
  state.journal.note_record(session);
  Message message = *will->message;
  message.arrival = state.now.wall;
  if (will->expiry_seconds) message.expires = state.now.wall + *will->expiry_seconds * kSecond;
  if (may_publish(session, message.topic)) return publish(state, message, &session);
  ++state.counts.messages_denied;
  log::warning("the will of '{}' was not published: it may not write to '{}'", session.name, message.topic);
}

Instant expiry_of(const Session& session) {
  return session.expiry_seconds == mqtt::kNeverExpires ? kNever
                                                       : session.left + session.expiry_seconds * kSecond;
}

Instant will_time_of(const Session& session) {
  return session.will ? session.left + session.will->delay_seconds * kSecond : kNever;
}

void check_absence(State& state, Session& session) {
  if (expiry_of(session) <= state.now.instant) {
    if (session.expiry_seconds > 0) ++state.counts.sessions_expired;
    return end_session(state, session);
  }
  if (will_time_of(session) <= state.now.instant) publish_will(state, session);
  schedule_absence(state, session);
}

void detach(State& state, Session& session) {
  --state.counts.clients_connected;
  session.client = nullptr;
  count_attendance(state, session, -1);
  session.since = state.now.wall;
  session.left = state.now.instant;
  state.journal.note_record(session);
  if (session.durable) unload(state, session);
  check_absence(state, session);
}

Instant silence_deadline(const Client& client) {
  return client.silence_limit == 0 ? kNever : client.heard + client.silence_limit;
}

Instant write_deadline(const State& state, const Client& client) {
  return client.blocked ? client.last_write + state.settings.write_timeout : kNever;
}

// Hearing from a client does not move its timer; the timer finds that out when it fires.
void check_client(State& state, Client& client) {
  if (client.waits_for_broker()) client.heard = state.now.instant;
  if (write_deadline(state, client) <= state.now.instant) {
    close(state, client, std::nullopt, "it has stopped reading");
  } else if (silence_deadline(client) > state.now.instant) {
    arm_client_timer(state, client);
  } else if (client.stage == Client::Stage::kConnected) {
    close(state, client, Reason::kKeepAliveTimeout, "it was silent past its keep-alive");
  } else {
    ++state.counts.connections_refused;
    close(state, client, std::nullopt, "it did not finish connecting in time");
  }
}

void unindex(State& state, std::string_view text, const Subscription& subscription) {
  --state.counts.subscriptions;
  state.counts.subscription_bytes -= subscription_memory(text, subscription.condition);
  count_interest(state, subscription, -1);
  state.subscriptions.remove(subscription);
  if (subscription.filter_id != 0) state.content.remove(subscription);
}

}  // namespace

Session& create_session(State& state, std::string_view name, bool local, SessionId id) {
  if (id == 0) id = state.next_sequence++;
  Session& session = *(state.sessions[id] = std::make_unique<Session>());
  session.id = id;
  session.name = name;
  session.since = state.now.wall;
  if (local) session.local = std::make_unique<LocalEnd>();
  state.names(local).emplace(session.name, &session);
  return session;
}

void end_session(State& state, Session& session) {
  WEIR_CHECK(session.client == nullptr);
  for (const auto& [text, subscription] : session.subscriptions) unindex(state, text, subscription);
  if (session.is_peer()) state.subscriptions.remove_peer(session);
  if (session.has_backlog()) resume_publishers(state);
  publish_will(state, session);
  state.set_timer(session.timer, {kNever, Timer::Kind::kSession, session.id});
  state.counts.queue_memory_bytes -= session.total(&Queue::memory_bytes);
  records::erase_session(state.journal, session);
  state.names(session.local != nullptr).erase(session.name);
  state.sessions.erase(SessionId{session.id});
}

std::unique_ptr<Will> replace_will(State& state, Session& session, std::unique_ptr<Will> will) {
  state.counts.will_bytes += will_cost(will.get());
  state.counts.will_bytes -= will_cost(session.will.get());
  return std::exchange(session.will, std::move(will));
}

std::size_t will_cost(const Will* will) {
  return will == nullptr ? 0 : sizeof(Will) + sizeof(Message) + will->message->size();
}

void schedule_absence(State& state, Session& session) {
  const Instant due = std::min(expiry_of(session), will_time_of(session));
  state.set_timer(session.timer, {due, Timer::Kind::kSession, session.id});
}

void refresh_permissions(const State& state, Session& session) {
  if (!session.local) session.permissions = state.policy->permissions_for(session.username, session.name);
}

SessionInfo describe(const Session& session) {
  SessionInfo info{session.name, session.username.value_or("")};
  if (session.client != nullptr) {
    info.address = session.client->address;
    info.protocol_version = static_cast<int>(session.client->version);
  }
  info.local = session.local != nullptr;
  info.connected = session.is_attended();
  info.persistent = session.durable;
  info.since = session.since;
  info.subscriptions = session.subscriptions.size();
  info.queued_messages = session.total(&Queue::count);
  info.queued_bytes = session.total(&Queue::bytes);
  info.in_flight = std::ranges::count_if(
      session.window.slots(), [](const auto& slot) { return slot.awaiting != mqtt::Awaiting::kNothing; });
  info.dropped = session.dropped;
  return info;
}

Result<Subscription*> add_subscription(State& state, Session& session, std::string_view text,
                                       const Subscription& wanted, const match::ContentFilter* filter) {
  // Keeping its filter's identity keeps the messages that are being matched just now [MQTT-3.8.4-4].
  if (const auto old = session.subscriptions.find(text);
      old != session.subscriptions.end() && old->second.condition == wanted.condition) {
    old->second.options = wanted.options;
    old->second.identifier = wanted.identifier;
    return &old->second;
  }
  const bool local = session.local != nullptr;
  const FilterId filter_id =
      filter == nullptr
          ? 0
          : WEIR_TRY(state.content.add(session, parse_filter(text, local).value().filter, *filter));
  const bool is_replacement = remove_subscription(state, session, text);
  auto& [key, subscription] = *session.subscriptions.emplace(text, wanted).first;
  subscription.session = &session;
  subscription.parsed = parse_filter(key, local).value();
  subscription.filter_id = filter_id;
  subscription.only_here = local && !cluster_prefix(key).empty();
  subscription.away = local && cluster_prefix(key) == "$away/";
  state.subscriptions.add(subscription);
  count_interest(state, subscription, 1);
  if (filter != nullptr) state.content.bind(subscription, is_replacement);
  session.note_deadline(state.channels.tightest_deadline(subscription.parsed.filter));
  session.subscription_bytes += subscription_cost(text, subscription.condition);
  state.counts.subscription_bytes += subscription_memory(text, subscription.condition);
  ++state.counts.subscriptions;
  return &subscription;
}

bool remove_subscription(State& state, Session& session, std::string_view text) {
  const auto found = session.subscriptions.find(text);
  if (found == session.subscriptions.end()) return false;
  unindex(state, text, found->second);
  session.subscription_bytes -= subscription_cost(text, found->second.condition);
  session.subscriptions.erase(found);
  return true;
}

void admit(State& state, Client& client) {
  client.id = state.next_client++;
  if (state.clients.size() >= state.settings.connections) {
    ++state.counts.connections_refused;
    return close(state, client, std::nullopt,
                 fmt::format("there are {} connections already", state.clients.size()));
  }
  state.clients.emplace(client.id, &client);
  client.heard = state.now.instant;
  client.silence_limit = state.settings.connect_timeout;
  arm_client_timer(state, client);
}

void close(State& state, Client& client, std::optional<Reason> reason, std::string_view why) {
  if (client.stage == Client::Stage::kClosed) return;
  if (!why.empty()) {
    if (client.session == nullptr) {
      log::warning("refused {}: {}", label(client), why);
    } else if (reason) {
      log::warning("disconnected {}: {}", label(client), why);
    } else {
      log::info("{} is gone: {}", label(client), why);
    }
  }
  client.outbox.discard_held();
  const bool greeted = client.session != nullptr && client.connack_commit <= state.journal.durable();
  if (reason && greeted && client.version == mqtt::Version::k5) {
    send(state, client, mqtt::Disconnect{*reason});
  }
  client.stage = Client::Stage::kClosed;
  state.set_timer(client.timer, {kNever, Timer::Kind::kClient, client.id});
  release_input(state, client);
  state.clients.erase(client.id);
  state.paused.erase(client.id);
  state.notice(client);
  if (Session* session = std::exchange(client.session, nullptr)) detach(state, *session);
}

void arm_client_timer(State& state, Client& client) {
  const Instant due = std::min(silence_deadline(client), write_deadline(state, client));
  state.set_timer(client.timer, {due, Timer::Kind::kClient, client.id});
}

void fire_timers(State& state) {
  // Each handler moves or removes its own timer.
  while (state.next_timer() <= state.now.instant) {
    const Timer timer = *state.timers.begin();
    switch (timer.kind) {
      case Timer::Kind::kClient: check_client(state, *state.clients.at(timer.id)); break;
      case Timer::Kind::kSession: check_absence(state, *state.sessions.at(timer.id)); break;
      case Timer::Kind::kSystemTopics: publish_system_topics(state); break;
    }
  }
}

std::string label(const Client& client) {
  return client.session == nullptr ? client.address
                                   : fmt::format("'{}' ({})", client.session->name, client.address);
}

bool may_publish(const Session& session, std::string_view topic) {
  if (topic.starts_with('$')) {
    if (topic == "$weir-link/heartbeat") return true;  // A bridge from another Weir must work under any ACL.
    const std::string_view root = mqtt::Levels(topic).next();
    if (root == "$weir" || root == "$SYS" || root == "$share") return false;
  }
  return session.permissions.may_publish(topic);
}

}  // namespace weir::broker
