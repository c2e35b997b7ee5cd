#include "broker/delivery.h"

#include <algorithm>

#include "base/log.h"
#include "broker/output.h"
#include "broker/overflow.h"
#include "broker/priority.h"

namespace weir::broker {
namespace {

using mqtt::Awaiting;
using mqtt::PacketType;
using Placement = Recipient::Placement;

// A quarter of the window is kept for urgent messages, and the queue ahead of them is kept short.
bool leaves_room(const Session& session) {
  const Client& client = *session.client;
  return session.window.has_room(client.receive_maximum - (client.receive_maximum + 2) / 4) &&
         (!client.pacer || session.window.bytes() < client.pacer->window());
}

// A persistent session's QoS 2 message must be recorded as sent before it is.
bool can_send(const State& state, const Session& session, std::uint8_t qos, ChannelId channel) {
  if (qos == 2 && session.durable && state.journal.failing) return false;
  return qos == 0 || (session.window.has_room(session.client->receive_maximum) &&
                      session.window.bytes() < state.settings.queue_memory_bytes &&
                      (has_right_of_way(state, session, channel) || leaves_room(session)));
}

mqtt::Properties outbound_properties(State& state, const Message& message, const Handling& handling) {
  std::string& out = state.outbound_properties;
  out.assign(message.properties).append(handling.subscription_ids);
  if (message.expires != kNever) {
    const Micros left =
        std::clamp<Micros>(message.expires - state.now.wall, 0, mqtt::kNeverExpires * kSecond);
    mqtt::add_property(out, mqtt::Property::kMessageExpiry,
                       static_cast<std::uint32_t>((left + kSecond - 1) / kSecond));
  }
  return {out};
}

mqtt::Publish plain_packet(const Message& message, const Handling& handling) {
  return {message.topic, message.payload, {message.properties}, 0, handling.qos, handling.retain};
}

// Adds what is particular to the client. False if it is too large, which counts as delivered [MQTT-3.1.2-25].
bool adapt(State& state, Client& client, const Message& message, const Handling& handling,
           mqtt::Publish& publish) {
  publish.properties = outbound_properties(state, message, handling);
  const std::size_t size = mqtt::encoded_size(publish, client.version);
  if (size > client.max_packet_bytes) {
    ++state.counts.dropped_too_large;
    ++client.session->dropped;
    log::warning("dropped a message on '{}' for '{}', which takes no packet over {} bytes", message.topic,
                 client.session->name, client.max_packet_bytes);
    return false;
  }
  constexpr std::size_t kAliasBytes = 5;  // The property, and a byte more in each of two lengths.
  if (client.aliases && size + kAliasBytes <= client.max_packet_bytes) {
    const auto [alias, known] = client.aliases->assign(message.topic);
    if (alias != 0) mqtt::add_property(state.outbound_properties, mqtt::Property::kTopicAlias, alias);
    if (known) publish.topic = {};
    publish.properties = {state.outbound_properties};
  }
  return true;
}

// Most clients take the plain packet as it is.
inline bool prepare(State& state, Client& client, const Message& message, const Handling& handling,
                    mqtt::Publish& publish) {
  return (!client.aliases && message.expires == kNever && handling.subscription_ids.empty() &&
          mqtt::encoded_size(publish, client.version) <= client.max_packet_bytes) ||
         adapt(state, client, message, handling, publish);
}

void write(State& state, Client& client, const mqtt::Publish& publish, Routed& routed) {
  ++state.counts.messages_sent;
  const std::size_t spliced = publish.payload.size() > Outbox::kPieceBytes ? publish.payload.size() : 0;
  char* out = reserve_packet(state, client, mqtt::encoded_size(publish, client.version) - spliced);
  out = mqtt::put_publish_head(out, publish, client.version);
  if (spliced == 0) {
    mqtt::put_bytes(out, publish.payload);
    return;
  }
  state.counts.bytes_sent += spliced;
  client.outbox.splice(routed.shared());
}

// Only a persistent session sends anything twice, so only its window keeps the message.
std::uint16_t add_to_window(State& state, Session& session, const Handling& handling, Routed& routed) {
  Client& client = *session.client;
  if (!client.pacer && !has_right_of_way(state, session, routed.channel))
    client.pacer = std::make_unique<schedule::Pacer>();
  Entry kept =
      session.durable ? Entry{routed.shared(), routed.sequence, handling, routed.channel, true} : Entry();
  const std::size_t bytes = session.durable || client.pacer ? Entry::kOverhead + routed.message.size() : 0;
  const std::uint16_t packet_id =
      session.window.add(std::move(kept), handling.qos == 1 ? Awaiting::kPuback : Awaiting::kPubrec,
                         static_cast<std::uint32_t>(bytes));
  if (client.pacer) client.pacer->on_sent(packet_id, session.window.bytes(), state.now.instant);
  if (handling.qos == 2 && session.durable) hold_output(state, client, true);
  return packet_id;
}

void send_message(State& state, Session& session, const Handling& handling, Routed& routed) {
  mqtt::Publish publish = plain_packet(routed.message, handling);
  if (!prepare(state, *session.client, routed.message, handling, publish)) return;
  if (handling.qos > 0) publish.packet_id = add_to_window(state, session, handling, routed);
  write(state, *session.client, publish, routed);
  if (!routed.borrowed) session.client->outbox.add_receipt(routed.channel, routed.message.arrival);
}

void send_release(State& state, Client& client, std::uint16_t packet_id) {
  // Once the client has seen this it would take the PUBLISH for a new message, so none may follow a crash.
  if (client.session->durable) hold_output(state, client, true);
  send(state, client, mqtt::Ack{PacketType::kPubrel, packet_id});
}

// Counts it if so.
bool has_expired(State& state, const Message& message) {
  if (message.expires >= state.now.wall) return false;
  ++state.counts.messages_expired;
  return true;
}

// The ACL or the session's user may have changed since the message was queued.
bool is_still_allowed(State& state, Session& session, const Message& message) {
  if (session.permissions.may_receive(message.topic)) return true;
  ++state.counts.dropped_denied;
  ++session.dropped;
  log::warning("dropped a message queued for '{}': it may no longer read '{}'", session.name, message.topic);
  return false;
}

void resend(State& state, Session& session, mqtt::SendWindow<Entry>::Slot& slot) {
  Client& client = *session.client;
  const Entry& entry = slot.item;
  const bool wanted = entry.message && is_still_allowed(state, session, *entry.message);
  mqtt::Publish publish = wanted ? plain_packet(*entry.message, entry.handling) : mqtt::Publish();
  if (wanted && prepare(state, client, *entry.message, entry.handling, publish)) {
    publish.packet_id = slot.packet_id;
    publish.duplicate = true;
    if (slot.awaiting == Awaiting::kPubrec) hold_output(state, client, true);
    Routed routed{*entry.message, entry.message};
    return write(state, client, publish, routed);
  }
  state.journal.note_progress(session);
  if (slot.awaiting == Awaiting::kPuback) {
    session.window.acknowledge({PacketType::kPuback, slot.packet_id});
    return;
  }
  // The client may be holding this identifier, so the exchange is finished even with the message gone.
  session.window.acknowledge({PacketType::kPubrec, slot.packet_id});
  send_release(state, client, slot.packet_id);
}

bool send_next(State& state, Session& session) {
  if (auto* slot = session.window.resend(session.client->receive_maximum)) {
    resend(state, session, *slot);
    return true;
  }
  const Entry* next = choose_next(state, session, [&](ChannelId channel) {
    const Queue& queue = session.queues[channel];
    const Entry* head = queue.next_reliable();
    return queue.next(head != nullptr && can_send(state, session, head->handling.qos, channel));
  });
  if (next == nullptr) return false;
  const Entry entry = pop(state, session, session.queues[next->channel], *next);
  if (!has_expired(state, *entry.message) && is_still_allowed(state, session, *entry.message)) {
    Routed routed{*entry.message, entry.message, entry.borrowed, entry.channel, entry.sequence};
    send_message(state, session, entry.handling, routed);
  }
  return true;
}

void request_loads(State& state, Session& session) {
  const std::size_t low_water = memory_limit(state, session) / 8;
  for (std::size_t channel = 0; channel < session.queues.size(); ++channel) {
    Queue& queue = session.queues[channel];
    if (!queue.has_spilled() || queue.loading || queue.reliable_memory_bytes() > low_water) continue;
    if (!session.is_attended() && !is_over_cap(state, session, static_cast<ChannelId>(channel))) continue;
    queue.loading = true;
    state.journal.reads.push_back(
        {session.id, static_cast<ChannelId>(channel), queue.loaded_through(), queue.logged_through()});
  }
}

// Only QoS 1 and 2 are logged. After its flags, a client's note holds subscription identifiers.
bool is_stored_handling(const Session& session, std::string_view note) {
  if (note.empty() || (note[0] & 3) == 0 || (note[0] & 3) == 3) return false;
  if (session.local || note.size() == 1) return true;
  const mqtt::Properties ids{note.substr(1)};
  return mqtt::validate(ids, PacketType::kPublish) &&
         std::ranges::all_of(ids.entries(),
                             [](const auto& each) { return each.id == mqtt::Property::kSubscriptionId; });
}

void signal(State& state, Session& session) {
  LocalEnd& local = *session.local;
  if (local.signalled || !local.ready || session.total(&Queue::memory_bytes) == 0) return;
  local.signalled = true;
  state.ready_consumers.push_back(local.ready);
}

void deliver_to(State& state, const Recipient& recipient, Routed& routed) {
  Session& session = *recipient.session;
  switch (recipient.placement) {
    case Placement::kSend:
      if (recipient.is_logged()) {
        session.queue(recipient.channel).bypass(routed.sequence);
        state.journal.note_progress(session);
      }
      if (has_expired(state, routed.message)) return;
      return send_message(state, session, recipient.handling, routed);
    case Placement::kDrop: return count_dropped_qos0(state, session, routed.channel);
    case Placement::kSpill:
    case Placement::kMemory: enqueue(state, recipient, routed);
  }
  pump(state, session);
}

// At QoS 0 most clients get the same bytes, which are encoded once. False if this one needs its own.
bool send_common_packet(State& state, const Recipient& recipient, const Routed& routed) {
  const Handling& handling = recipient.handling;
  if (recipient.placement != Placement::kSend || handling.qos > 0 || handling.retain ||
      !handling.subscription_ids.empty())
    return false;
  Client& client = *recipient.session->client;
  std::string& packet = state.common_packets[client.version == mqtt::Version::k5 ? 1 : 0];
  if (packet.empty()) mqtt::encode(packet, plain_packet(routed.message, handling), client.version);
  if (client.aliases || packet.size() > client.max_packet_bytes) return false;
  ++state.counts.messages_sent;
  send_bytes(state, client, packet);
  client.outbox.add_receipt(routed.channel, routed.message.arrival);
  return true;
}

}  // namespace

Placement place(const State& state, const Recipient& recipient, const Routed& routed) {
  const Session& session = *recipient.session;
  const std::uint8_t qos = recipient.handling.qos;
  if (session.client != nullptr && session.client->accepts_messages() && !session.has_backlog() &&
      can_send(state, session, qos, recipient.channel)) {
    return Placement::kSend;
  }
  if (!session.is_attended()) return qos == 0 ? Placement::kDrop : Placement::kSpill;
  if (recipient.channel >= session.queues.size()) return Placement::kMemory;
  const Queue& queue = session.queues[recipient.channel];
  const bool fits = queue.memory_bytes() < memory_limit(state, session);
  if (qos == 0) {
    // A subscriber is owed every retained message, but not any number of times over.
    const bool owed = routed.borrowed && session.total(&Queue::count) < 4 * state.retained.count();
    return fits || owed || makes_room_for_qos0(state, session, recipient.channel) ? Placement::kMemory
                                                                                  : Placement::kDrop;
  }
  return fits && !queue.has_spilled() ? Placement::kMemory : Placement::kSpill;
}

void enqueue(State& state, const Recipient& recipient, Routed& routed) {
  Queue& queue = recipient.session->queue(recipient.channel);
  if (state.channels.settings(recipient.channel).overflow == Overflow::kLatest) {
    if (!queue.newest) queue.newest = std::make_unique<NewestByTopic>();
    queue.newest->note(recipient.handling.qos > 0, routed.message.topic, routed.sequence);
  }
  if (recipient.placement == Placement::kSpill) {
    ++state.counts.messages_spilled;
    return queue.spill(routed.sequence, 1, routed.stored_bytes);
  }
  Entry entry{routed.shared(),   routed.sequence,       recipient.handling,
              recipient.channel, recipient.is_logged(), routed.borrowed};
  state.counts.queue_memory_bytes += entry.cost();
  queue.push(std::move(entry));
}

void deliver(State& state, std::span<const Recipient> recipients, Routed& routed) {
  const Message& message = routed.message;
  const bool shares = recipients.size() > 1 && message.expires == kNever &&
                      message.size() <= Outbox::kPieceBytes && !routed.borrowed;
  for (std::string& packet : state.common_packets) packet.clear();
  for (const Recipient& recipient : recipients) {
    if (!shares || !send_common_packet(state, recipient, routed)) deliver_to(state, recipient, routed);
  }
}

void pump(State& state, Session& session) {
  if (!session.has_backlog()) return;
  while (session.client != nullptr && session.client->accepts_messages() && send_next(state, session)) {
  }
  enforce_limits(state, session);
  request_loads(state, session);
  if (session.local) signal(state, session);
}

void on_acknowledgement(State& state, Client& client, const mqtt::Ack& ack) {
  Session& session = *client.session;
  if (session.window.acknowledge(ack) && session.durable) state.journal.note_progress(session);
  if (client.pacer)
    client.pacer->on_acknowledged(ack.packet_id, session.tightest_deadline, state.now.instant);
  if (ack.type == PacketType::kPubrec && !mqtt::is_failure(ack.reason))
    send_release(state, client, ack.packet_id);
  pump(state, session);
}

void load_page(State& state, Session& session, ChannelId channel, const store::QueuePage& page) {
  Queue& queue = session.queue(channel);
  std::uint64_t unreadable = page.unreadable;
  for (const store::QueuePage::Item& item : page.items) {
    ByteReader in(item.record);
    const Message message = read_message(in);
    if (!in.ok() || !is_stored_handling(session, item.note)) {
      ++unreadable;
      continue;
    }
    Entry entry{share(message), item.sequence, Handling::from_stored(item.note), channel, true};
    state.counts.queue_memory_bytes += entry.cost();
    queue.load(std::move(entry), item.record.size());
  }
  queue.end_load(page.through);
  if (unreadable == 0) return;
  session.dropped += unreadable;
  state.counts.dropped_unreadable += unreadable;
  log::error("{} messages queued for '{}' are damaged on disk, and were passed over", unreadable,
             session.name);
}

void unload(State& state, Session& session) {
  state.counts.queue_memory_bytes -= session.total(&Queue::memory_bytes);
  for (Queue& queue : session.queues) queue.rewind(session.position(queue));
}

Entry pop(State& state, Session& session, Queue& queue, const Entry& next) {
  state.counts.queue_memory_bytes -= next.cost();
  // What a durable consumer takes stays in the log until it is acknowledged.
  if (next.logged && !(session.local && session.durable)) state.journal.note_progress(session);
  const bool was_refusing = !state.paused.empty() && refuses_more(state, session, next.channel);
  Entry entry = queue.pop(next);
  if (was_refusing && !refuses_more(state, session, entry.channel)) resume_publishers(state);
  return entry;
}

bool is_behind(const State& state, const Session& session) {
  return session.pauses_publishers() && session.total(&Queue::bytes) >= state.settings.queue_memory_bytes;
}

}  // namespace weir::broker
