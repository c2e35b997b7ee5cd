#include <algorithm>

#include "base/log.h"
#include "broker/delivery.h"
#include "broker/handshake.h"
#include "broker/input_memory.h"
#include "broker/output.h"
#include "broker/routing.h"
#include "broker/subscribe.h"
#include "broker/transport.h"
#include "mqtt/portable.h"

namespace weir::broker {
namespace {

using mqtt::Decoded;
using mqtt::PacketType;
using mqtt::Property;
using mqtt::Reason;

Decoded<Message> to_message(State& state, Client& client, const mqtt::Publish& publish) {
  Message message{publish.topic, publish.payload, {}, state.now.wall, kNever, publish.qos, publish.retain};
  if (client.matched) message.arrival = client.matched->arrival;
  const mqtt::Properties properties = publish.properties;
  if (properties.bytes.empty()) return message;
  if (properties.number(Property::kSubscriptionId))
    return mqtt::forbidden("a client sent a subscription identifier");
  if (const auto alias = properties.number(Property::kTopicAlias)) {
    if (!client.aliases) client.aliases = std::make_unique<mqtt::TopicAliases>(0);
    const auto topic = client.aliases->resolve(*alias, publish.topic);
    if (!topic) return tl::unexpected(topic.error());
    message.topic = *topic;
  }
  if (const auto seconds = properties.number(Property::kMessageExpiry))
    message.expires = message.arrival + *seconds * kSecond;
  state.inbound_properties.clear();
  properties.append_forwarded(state.inbound_properties);
  message.properties = state.inbound_properties;
  return message;
}

void answer_publish(State& state, Client& client, const mqtt::Publish& publish, Reason reason,
                    bool once_durable, Sequence held = 0) {
  if (publish.qos == 0) return;
  const PacketType type = publish.qos == 1 ? PacketType::kPuback : PacketType::kPubrec;
  answer(state, client, {once_durable ? state.journal.await() : 0, publish.packet_id, type, reason, held});
}

// Before MQTT 5 there is no way to say no, so the client is made to wait instead.
void refuse_publish(State& state, Client& client, const mqtt::Publish& publish, std::string_view why) {
  if (client.version == mqtt::Version::k5) {
    ++state.counts.messages_refused;
    log::warning("refused a message from {}: {}", label(client), why);
    return answer_publish(state, client, publish, Reason::kQuotaExceeded, false);
  }
  ++state.counts.publishers_paused;
  log::warning("messages from {} have to wait: {}", label(client), why);
  pause(state, client, Client::Pause::kNoRoom);
}

void route_publish(State& state, Client& client, const mqtt::Publish& publish, const Message& message) {
  Session& session = *client.session;
  state.cluster.last_held = 0;
  const Admission admission = offer(state, message, client);
  switch (admission) {
    case Admission::kDiskFull: return refuse_publish(state, client, publish, "the store is full");
    case Admission::kRetainedFull:
      return refuse_publish(state, client, publish, "retained messages are at their limit");
    case Admission::kQueueFull:
      if (client.version == mqtt::Version::k5) ++state.channels[state.channels.of(message.topic)].refused;
      return refuse_publish(state, client, publish, "a subscriber's queue is full");
    case Admission::kMatching: return pause(state, client, Client::Pause::kMatching);
    case Admission::kBehind:
      ++state.counts.publishers_paused;
      return pause(state, client, Client::Pause::kConsumerBehind);
    case Admission::kDone:
    case Admission::kDoneOnceDurable: break;
  }
  ++state.counts.messages_received;
  if (publish.qos == 2) {
    session.unreleased.insert(std::ranges::lower_bound(session.unreleased, publish.packet_id),
                              publish.packet_id);
    if (session.durable) state.journal.note_progress(session);
  }
  answer_publish(state, client, publish, Reason::kSuccess, admission == Admission::kDoneOnceDurable,
                 state.cluster.last_held);
}

Decoded<> on_publish(State& state, Client& client, const mqtt::Publish& publish) {
  const Session& session = *client.session;
  if (!mqtt::is_portable(publish)) return mqtt::malformed("the topic or a property has a control character");
  const auto message = to_message(state, client, publish);
  if (!message) return tl::unexpected(message.error());
  if (publish.qos == 2 && std::ranges::binary_search(session.unreleased, publish.packet_id)) {
    // The first copy may not be on disk yet, or may not have left this node.
    const auto& holds = state.cluster.holds;
    answer_publish(state, client, publish, Reason::kSuccess, session.durable,
                   holds.empty() ? 0 : holds.rbegin()->first);
  } else if (publish.qos == 2 && client.version == mqtt::Version::k5 &&
             session.unreleased.size() >= kReceiveMaximum) {
    return mqtt::violation(Reason::kReceiveMaximumExceeded, "too many QoS 2 messages are unreleased");
  } else if (may_publish(session, message->topic)) {
    route_publish(state, client, publish, *message);
  } else {
    ++state.counts.messages_denied;
    log::warning("denied {} a message on '{}'", label(client), message->topic);
    answer_publish(state, client, publish, Reason::kNotAuthorized, false);
  }
  return {};
}

// The client will use the identifier again after PUBCOMP, so by then it must be forgotten on disk too.
void on_release(State& state, Client& client, const mqtt::Ack& release) {
  const std::uint16_t packet_id = release.packet_id;
  Session& session = *client.session;
  const auto found = std::ranges::lower_bound(session.unreleased, packet_id);
  const bool known = found != session.unreleased.end() && *found == packet_id;
  if (known) session.unreleased.erase(found);
  if (known && session.durable) state.journal.note_progress(session);
  answer(state, client,
         {session.durable ? state.journal.await() : 0, packet_id, PacketType::kPubcomp,
          known ? Reason::kSuccess : Reason::kPacketIdNotFound});
}

Decoded<> on_disconnect(State& state, Client& client, const mqtt::Disconnect& disconnect) {
  Session& session = *client.session;
  if (const auto expiry = disconnect.properties.number(Property::kSessionExpiry)) {
    if (session.expiry_seconds == 0 && *expiry != 0)
      return mqtt::forbidden("a session cannot be made to last at its end");
    session.expiry_seconds = *expiry;
  }
  if (disconnect.reason == Reason::kSuccess) replace_will(state, session, nullptr);
  log::info("{} disconnected{}{}", label(client), disconnect.reason == Reason::kSuccess ? "" : ": ",
            disconnect.reason == Reason::kSuccess ? "" : mqtt::describe(disconnect.reason));
  close(state, client, std::nullopt, {});
  return {};
}

Decoded<> handle(State& state, Client& client, const mqtt::Frame& frame) {
  const auto with = [&](auto decode, auto handler) -> Decoded<> {
    const auto packet = decode(frame, client.version);
    if (!packet) return tl::unexpected(packet.error());
    if constexpr (std::is_void_v<decltype(handler(state, client, *packet))>) {
      handler(state, client, *packet);
      return {};
    } else {
      return handler(state, client, *packet);
    }
  };
  switch (frame.type) {
    case PacketType::kPublish: return with(mqtt::decode_publish, on_publish);
    case PacketType::kPuback:
    case PacketType::kPubrec:
    case PacketType::kPubcomp: return with(mqtt::decode_ack, on_acknowledgement);
    case PacketType::kPubrel: return with(mqtt::decode_ack, on_release);
    case PacketType::kSubscribe: return with(mqtt::decode_subscribe, on_subscribe);
    case PacketType::kUnsubscribe: return with(mqtt::decode_subscribe, on_unsubscribe);
    case PacketType::kDisconnect: return with(mqtt::decode_disconnect, on_disconnect);
    case PacketType::kPingreq:
      if (!frame.body.empty()) return mqtt::malformed("a PINGREQ has a body");
      send_bytes(state, client, mqtt::kPingresp);
      return {};
    default: return mqtt::forbidden("a connected client may not send this type of packet");
  }
}

constexpr std::size_t kMaxDeferredBytes = 1 << 20;

void defer(Client& client, std::string_view packet) {
  if (!client.deferred) client.deferred = std::make_unique<Client::Deferred>();
  client.deferred->bytes += sizeof(std::string) + client.deferred->packets.push(std::string(packet)).size();
}

// Takes the place of a pause for want of room. The client stays on the list of those to be resumed.
bool reads_on_without_room(Client& client) {
  if (client.pause != Client::Pause::kNoRoom) return false;
  client.pause = Client::Pause::kNone;
  return true;
}

Decoded<> handle_or_defer(State& state, Client& client, const mqtt::Frame& frame, std::string_view packet) {
  const bool is_publish = frame.type == PacketType::kPublish;
  if (!client.deferred || !(is_publish || frame.type == PacketType::kDisconnect)) {
    const Decoded<> handled = handle(state, client, frame);
    if (reads_on_without_room(client)) defer(client, packet);
    return handled;
  }
  if (is_publish && client.deferred->bytes < kMaxDeferredBytes) {
    defer(client, packet);
  } else if (is_publish && (frame.flags & 6) == 0) {
    ++state.counts.dropped_qos0;
    log::warning("dropped a QoS 0 message from {}: too many of its messages are waiting", label(client));
  } else {
    pause(state, client, Client::Pause::kNoRoom);
  }
  return {};
}

Decoded<> retry_deferred(State& state, Client& client) {
  Client::Deferred& deferred = *client.deferred;
  const mqtt::Frame frame = mqtt::next_frame(deferred.packets.front(), mqtt::kLargestPacketBytes).value();
  const Decoded<> handled = handle(state, client, frame);
  if (reads_on_without_room(client)) {
    deferred.due = false;
  } else if (client.pause == Client::Pause::kNone) {
    deferred.bytes -= sizeof(std::string) + deferred.packets.pop().size();
    if (deferred.packets.empty()) client.deferred.reset();
  }
  if (client.pause == Client::Pause::kNone) client.matched.reset();
  return handled;
}

void close_for(State& state, Client& client, const mqtt::Violation& violation) {
  ++state.counts.protocol_errors;
  close(state, client, violation.reason,
        fmt::format("{}: {}", mqtt::describe(violation.reason), violation.detail));
}

// Answers pile up for a client that sends without reading, so it has to wait for them to go.
bool is_swamped(const Client& client) {
  constexpr std::size_t kMaxHeldAcks = 65535;
  return ((client.blocked || client.outbox.is_holding() || client.outbox.is_splicing()) &&
          client.outbox.size() > 4 * kOutboxBytes) ||
         client.held_acks.size() >= kMaxHeldAcks;
}

// A few milliseconds' worth, so that one client's wide fan-out neither stalls the rest nor fills memory.
constexpr std::uint64_t kEffortPerTurn = 100'000;
std::uint64_t effort(const State& state) { return state.work + state.counts.bytes_sent / 128; }

// Returns the size of the packet, or 0 if it was not handled.
Decoded<std::size_t> receive_one(State& state, Client& client, std::string_view bytes) {
  const bool connected = client.stage == Client::Stage::kConnected;
  const auto frame =
      mqtt::next_frame(bytes, connected ? state.settings.packet_bytes : kMaxConnectBytes, client.version);
  if (!frame) return tl::unexpected(frame.error());
  if (!connected && frame->size > 0 && frame->type != PacketType::kConnect) {
    return mqtt::forbidden("the first packet is not CONNECT");
  }
  if (!frame->complete) return 0;
  if (!connected) {
    on_connect(state, client, *frame);
  } else if (const Decoded<> handled = handle_or_defer(state, client, *frame, bytes.substr(0, frame->size));
             !handled) {
    return tl::unexpected(handled.error());
  }
  if (client.pause != Client::Pause::kNone) return 0;
  client.matched.reset();
  return frame->size;
}

Received receive_packets(State& state, Client& client, std::string_view bytes) {
  if (client.stage == Client::Stage::kClosed || client.pause != Client::Pause::kNone) return {};
  if (is_swamped(client)) {
    pause(state, client, Client::Pause::kNotReading);
    return {};
  }
  // Part of a large packet on a slow link is a sign of life too.
  if (client.stage == Client::Stage::kConnected && !bytes.empty()) client.heard = state.now.instant;
  const std::uint64_t share = effort(state) + kEffortPerTurn;
  Received received;
  while (client.stage != Client::Stage::kClosed && !received.yielded) {
    if (client.has_retry_due()) {
      if (const Decoded<> retried = retry_deferred(state, client); !retried)
        close_for(state, client, retried.error());
      if (client.pause != Client::Pause::kNone) break;
      received.yielded = effort(state) > share;
      continue;
    }
    const auto size = receive_one(state, client, bytes.substr(received.bytes));
    if (!size) close_for(state, client, size.error());
    if (size.value_or(0) == 0) break;
    received = {received.bytes + *size, effort(state) > share};
    ++state.counts.packets_received;
  }
  state.counts.bytes_received += received.bytes;
  return received;
}

}  // namespace

Received receive(State& state, Client& client, std::string_view bytes) {
  const Received received = receive_packets(state, client, bytes);
  hold_input(state, client, bytes.size() - received.bytes);
  return received;
}

void on_blocked(State& state, Client& client, bool made_progress) {
  if (client.stage == Client::Stage::kClosed) return;
  if (expects_urgent_messages(client)) client.outbox_limit = kShortOutputBytes;
  if (made_progress || !client.blocked) client.last_write = state.now.instant;
  if (!std::exchange(client.blocked, true)) arm_client_timer(state, client);
}

void on_drained(State& state, Client& client) {
  if (client.stage == Client::Stage::kClosed) return;
  if (!client.blocked) client.outbox_limit = std::min<std::uint32_t>(2 * client.outbox_limit, kOutboxBytes);
  if (std::exchange(client.blocked, false) || client.outbox.is_splicing()) state.notice(client);
  if (client.pause == Client::Pause::kNotReading) resume(state, client);
  if (client.session != nullptr) pump(state, *client.session);
}

bool awaits_drain(const Client& client) {
  return client.blocked || client.outbox.is_splicing() || client.pause == Client::Pause::kNotReading ||
         (client.session != nullptr && client.session->has_backlog());
}

}  // namespace weir::broker
