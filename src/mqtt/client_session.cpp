#include "mqtt/client_session.h"

#include <algorithm>

#include "base/check.h"
#include "mqtt/encode.h"

namespace weir::mqtt {
namespace {

// Leaves identifiers free for subscriptions, and keeps the search for a free one short.
constexpr std::uint32_t kMaxInFlight = 32'000;
// Before MQTT 5 a server cannot state its limit, and Mosquitto drops QoS 2 messages beyond this many.
constexpr std::uint32_t kMaxQos2InFlightBefore5 = 20;

template <typename T>
Result<T> checked(Decoded<T> decoded) {
  if (!decoded) return fail("the server sent a bad packet: {}", decoded.error().detail);
  return std::move(*decoded);
}

std::string explain(Reason reason, Properties properties) {
  const auto detail = properties.text(Property::kReasonString);
  return detail ? fmt::format("{} ({:?})", describe(reason), *detail) : std::string(describe(reason));
}

}  // namespace

ClientSession::ClientSession(const Connect& connect, Events events, Instant now)
    : version_(connect.version),
      max_packet_bytes_(
          connect.version == Version::k5
              ? connect.properties.number(Property::kMaximumPacketSize).value_or(kLargestPacketBytes)
              : kLargestPacketBytes),
      events_(std::move(events)),
      keep_alive_(connect.keep_alive_seconds * kSecond),
      sent_at_(now),
      alive_at_(now) {
  encode(output_, connect);
}

bool ClientSession::can_publish(std::uint8_t qos) const {
  const std::uint32_t limit = qos == 2 && version_ != Version::k5 ? kMaxQos2InFlightBefore5 : kMaxInFlight;
  return connected_ && (qos == 0 || in_flight_.size() < std::min(limit, terms_.receive_maximum));
}

std::uint16_t ClientSession::new_packet_id() {
  do {
    ++last_packet_id_;
  } while (last_packet_id_ == 0 || in_flight_.contains(last_packet_id_));
  return last_packet_id_;
}

std::uint16_t ClientSession::publish(Publish publish) {
  WEIR_CHECK(can_publish(publish.qos));
  publish.packet_id = publish.qos > 0 ? new_packet_id() : 0;
  if (publish.qos > 0) in_flight_.insert(publish.packet_id);
  encode(output_, publish, version_);
  return publish.packet_id;
}

void ClientSession::subscribe(Subscribe subscribe) {
  subscribe.packet_id = new_packet_id();
  encode(output_, subscribe, version_);
}

void ClientSession::acknowledge(std::uint16_t packet_id, std::uint8_t qos) {
  if (qos == 2) awaiting_release_.insert(packet_id);
  if (qos > 0)
    encode(output_, Ack{qos == 1 ? PacketType::kPuback : PacketType::kPubrec, packet_id}, version_);
}

void ClientSession::disconnect() {
  encode(output_, Disconnect{}, version_);
  said_goodbye_ = true;
}

Result<> ClientSession::receive(std::string_view bytes, Instant now) {
  alive_at_ = now;
  asked_at_.reset();
  input_ += bytes;
  std::string_view rest = input_;
  while (!rest.empty()) {
    if (!connected_ && rest.front() != '\x20') return fail("the server does not speak MQTT on this port");
    const Frame frame = WEIR_TRY(checked(next_frame(rest, max_packet_bytes_, version_)));
    if (!frame.complete) break;
    WEIR_TRY(connected_ ? handle(frame) : handle_connack(frame));
    rest.remove_prefix(frame.size);
  }
  input_.erase(0, input_.size() - rest.size());
  return {};
}

Result<> ClientSession::handle_connack(const Frame& frame) {
  // A server from before MQTT 5 refuses it in its own format.
  const Connack connack =
      WEIR_TRY(checked(decode_connack(frame, frame.body.size() == 2 ? Version::k311 : version_)));
  version_refused_ = connack.reason == Reason::kUnsupportedVersion;
  const Properties& given = connack.properties;
  if (is_failure(connack.reason))
    return fail("the server refused the connection: {}", explain(connack.reason, given));
  connected_ = true;
  terms_ = {.session_present = connack.session_present,
            .is_weir = given.user("weir").has_value(),
            .retain_available = given.number(Property::kRetainAvailable) != 0U,
            .maximum_qos = static_cast<std::uint8_t>(given.number(Property::kMaximumQos).value_or(2)),
            .receive_maximum = given.number(Property::kReceiveMaximum).value_or(65535),
            .maximum_packet_size = given.number(Property::kMaximumPacketSize).value_or(kLargestPacketBytes)};
  if (const auto seconds = given.number(Property::kServerKeepAlive); seconds > 0U)
    keep_alive_ = *seconds * kSecond;
  return {};
}

Result<> ClientSession::handle(const Frame& frame) {
  // Nothing may be sent after a DISCONNECT [MQTT-3.14.4-1], so nothing more can be answered.
  if (said_goodbye_ && frame.type != PacketType::kDisconnect) return {};
  switch (frame.type) {
    case PacketType::kPublish: {
      const Publish publish = WEIR_TRY(checked(decode_publish(frame, version_)));
      if (publish.topic.empty()) return fail("the server used a topic alias, though none was offered");
      const bool is_repeat = publish.qos == 2 && awaiting_release_.contains(publish.packet_id);
      if (is_repeat) acknowledge(publish.packet_id, publish.qos);
      if (!is_repeat && events_.on_message) events_.on_message(publish);
      return {};
    }
    case PacketType::kPuback:
    case PacketType::kPubrec:
    case PacketType::kPubrel:
    case PacketType::kPubcomp: {
      const Ack ack = WEIR_TRY(checked(decode_ack(frame, version_)));
      handle_ack(ack);
      return {};
    }
    case PacketType::kSuback: {
      const Suback suback = WEIR_TRY(checked(decode_suback(frame, version_)));
      if (events_.on_subscribed) events_.on_subscribed(suback);
      return {};
    }
    case PacketType::kDisconnect: {
      const Disconnect disconnect = WEIR_TRY(checked(decode_disconnect(frame, version_)));
      was_disconnected_ = is_failure(disconnect.reason);
      return fail("the server disconnected: {}", explain(disconnect.reason, disconnect.properties));
    }
    case PacketType::kUnsuback:
    case PacketType::kPingresp: return {};
    default: return fail("the server sent a packet that a client cannot receive");
  }
}

void ClientSession::handle_ack(const Ack& ack) {
  if (ack.type == PacketType::kPubrel) {
    awaiting_release_.erase(ack.packet_id);
    encode(output_, Ack{PacketType::kPubcomp, ack.packet_id}, version_);
  } else if (ack.type == PacketType::kPubrec && !is_failure(ack.reason)) {
    encode(output_, Ack{PacketType::kPubrel, ack.packet_id}, version_);
  } else if (in_flight_.erase(ack.packet_id) != 0 && events_.on_published) {
    events_.on_published(ack.packet_id, ack.reason);
  }
}

Instant ClientSession::deadline() const {
  if (!connected_) return sent_at_ + kConnectTimeout;
  if (keep_alive_ == 0 || said_goodbye_) return kNever;
  // Silence from the server calls for a ping too, or a client that only sends would miss a dead link.
  return (asked_at_ ? std::max(*asked_at_, alive_at_) : std::min(sent_at_, alive_at_)) + keep_alive_;
}

Result<> ClientSession::advance(Instant now) {
  if (now < deadline()) return {};
  if (!connected_) return fail("the server did not answer in {}", format_duration(kConnectTimeout));
  if (asked_at_) return fail("the server did not answer a ping in {}", format_duration(keep_alive_));
  output_ += kPingreq;
  asked_at_ = sent_at_ = now;
  return {};
}

std::string ClientSession::take_output(Instant now) {
  if (!output_.empty()) sent_at_ = now;
  return std::exchange(output_, {});
}

}  // namespace weir::mqtt
