#include "mqtt/decode.h"

#include <array>

#include "mqtt/topic.h"
#include "mqtt/wire.h"

namespace weir::mqtt {
namespace {

bool has_valid_flags(const Frame& frame, Version version) {
  switch (frame.type) {
    case PacketType::kPublish: return (frame.flags & 6) != 6;
    case PacketType::kPubrel:
    case PacketType::kSubscribe:
    // MQTT 3.1 sets DUP on these too when it sends them again.
    case PacketType::kUnsubscribe: return frame.flags == 2 || (frame.flags == 10 && version == Version::k31);
    default: return frame.flags == 0 && frame.type != PacketType{};
  }
}

Properties read_properties(WireReader& in, Version version) {
  return {version == Version::k5 ? in.take(in.varint()) : std::string_view()};
}

// Acknowledgements and DISCONNECT may stop before their reason, or before their properties.
template <typename Packet>
void read_optional_tail(WireReader& in, Version version, Packet& packet) {
  if (version != Version::k5 || in.at_end()) return;
  packet.reason = static_cast<Reason>(in.byte());
  if (!in.at_end()) packet.properties = read_properties(in, version);
}

template <typename Packet>
Decoded<Packet> finish(const WireReader& in, PacketType type, Packet& packet) {
  if (!in.ok()) return malformed("a field is cut short or is not valid UTF-8");
  if (!in.at_end()) return malformed("there are bytes after the last field");
  if (!packet.properties.bytes.empty()) {
    if (const auto valid = validate(packet.properties, type); !valid) return tl::unexpected(valid.error());
  }
  return std::move(packet);
}

Decoded<Publish> read_will(WireReader& in, Version version, std::uint8_t flags) {
  Publish will;
  will.qos = flags >> 3 & 3;
  will.retain = (flags & 0x20) != 0;
  will.properties = read_properties(in, version);
  will.topic = in.string();
  will.payload = in.binary();
  if (!in.ok() || will.qos > 2) return malformed("the will is cut short or has QoS 3");
  if (!is_valid_topic(will.topic)) return violation(Reason::kTopicNameInvalid, "the will's topic is invalid");
  return validate(will.properties, kWillProperties).map([&] { return will; });
}

Decoded<SubscriptionOptions> read_options(WireReader& in, Version version) {
  const std::uint8_t bits = in.byte();
  if ((bits & (version == Version::k5 ? 0xc0 : 0xfc)) != 0) return malformed("reserved options are set");
  if ((bits & 3) == 3 || bits >> 4 == 3) return forbidden("a subscription option is out of range");
  return SubscriptionOptions{static_cast<std::uint8_t>(bits & 3), (bits & 4) != 0, (bits & 8) != 0,
                             static_cast<RetainHandling>(bits >> 4)};
}

}  // namespace

Decoded<Frame> next_frame(std::string_view in, std::size_t max_bytes, Version version) {
  Frame frame;
  if (in.size() < 2) return frame;
  WireReader header(in);
  const std::uint8_t first = header.byte();
  frame.type = static_cast<PacketType>(first >> 4);
  frame.flags = first & 0xf;
  if (!has_valid_flags(frame, version)) return malformed("the packet's type or flags are reserved");
  const std::size_t length = header.varint();
  if (!header.ok())
    return in.size() < 5 ? Decoded<Frame>(frame) : malformed("the packet's length is invalid");
  frame.size = in.size() - header.rest().size() + length;
  if (frame.size > max_bytes) return violation(Reason::kPacketTooLarge, "the packet is over the size limit");
  frame.complete = frame.size <= in.size();
  if (frame.complete) frame.body = header.take(length);
  return frame;
}

Version claimed_version(const Frame& connect) {
  WireReader in(connect.body);
  in.binary();
  return in.byte() == 5 ? Version::k5 : Version::k311;
}

Decoded<Connect> decode_connect(const Frame& frame) {
  WireReader in(frame.body);
  Connect connect;
  const std::string_view protocol = in.binary();
  if (protocol != "MQTT" && protocol != "MQIsdp") return malformed("the protocol is not MQTT");
  const std::uint8_t level = in.byte();
  connect.from_bridge = level == 0x83 || level == 0x84;
  connect.version = static_cast<Version>(connect.from_bridge ? level & 0x7f : level);
  const bool known = protocol == "MQTT" ? connect.version == Version::k311 || connect.version == Version::k5
                                        : connect.version == Version::k31;
  if (!known) return violation(Reason::kUnsupportedVersion, "the version is not 3.1, 3.1.1 or 5");
  const std::uint8_t flags = in.byte();
  const bool has_will = (flags & 4) != 0;
  if ((flags & 1) != 0 || (!has_will && (flags & 0x38) != 0)) return malformed("reserved flags are set");
  if (connect.version != Version::k5 && (flags & 0xc0) == 0x40)
    return malformed("a password has no user name");
  connect.clean_start = (flags & 2) != 0;
  connect.keep_alive_seconds = in.two_bytes();
  connect.properties = read_properties(in, connect.version);
  connect.client_id = in.string();
  if (has_will) {
    const auto will = read_will(in, connect.version, flags);
    if (!will) return tl::unexpected(will.error());
    connect.will = *will;
  }
  if ((flags & 0x80) != 0) connect.username = in.string();
  if ((flags & 0x40) != 0) connect.password = in.binary();
  return finish(in, frame.type, connect);
}

Decoded<Connack> decode_connack(const Frame& frame, Version version) {
  constexpr std::array kOldCodes = {Reason::kSuccess,          Reason::kUnsupportedVersion,
                                    Reason::kClientIdNotValid, Reason::kServerUnavailable,
                                    Reason::kBadCredentials,   Reason::kNotAuthorized};
  WireReader in(frame.body);
  Connack connack;
  connack.session_present = (in.byte() & 1) != 0;
  // A server that does not speak MQTT 5 refuses it in the older form.
  const std::uint8_t code = in.byte();
  connack.reason = code < kOldCodes.size() ? kOldCodes.at(code) : static_cast<Reason>(code | 0x80);
  if (!in.at_end()) connack.properties = read_properties(in, version);
  return finish(in, frame.type, connack);
}

Decoded<Publish> decode_publish(const Frame& frame, Version version) {
  WireReader in(frame.body);
  Publish publish;
  publish.qos = frame.flags >> 1 & 3;
  publish.retain = (frame.flags & 1) != 0;
  publish.duplicate = (frame.flags & 8) != 0;
  publish.topic = in.binary();
  if (publish.qos > 0) publish.packet_id = in.two_bytes();
  publish.properties = read_properties(in, version);
  publish.payload = in.take(in.rest().size());
  if (in.ok()) {
    if (publish.qos > 0 && publish.packet_id == 0) return forbidden("the packet identifier is zero");
    if (publish.qos == 0 && publish.duplicate) return malformed("a QoS 0 message is marked as a duplicate");
    if (publish.topic.empty() ? !publish.properties.number(Property::kTopicAlias)
                              : !is_valid_topic(publish.topic)) {
      return violation(Reason::kTopicNameInvalid,
                       "the topic is empty, too deep, not UTF-8 or has a wildcard");
    }
  }
  return finish(in, frame.type, publish);
}

Decoded<Ack> decode_ack(const Frame& frame, Version version) {
  WireReader in(frame.body);
  Ack ack{frame.type, in.two_bytes()};
  if (in.ok() && ack.packet_id == 0) return forbidden("the packet identifier is zero");
  read_optional_tail(in, version, ack);
  return finish(in, frame.type, ack);
}

Decoded<Subscribe> decode_subscribe(const Frame& frame, Version version) {
  WireReader in(frame.body);
  Subscribe subscribe{frame.type, in.two_bytes()};
  subscribe.properties = read_properties(in, version);
  while (!in.at_end()) {
    Subscribe::Filter& filter = subscribe.filters.emplace_back();
    filter.text = in.string();
    if (frame.type == PacketType::kUnsubscribe) continue;
    const auto options = read_options(in, version);
    if (!options) return tl::unexpected(options.error());
    filter.options = *options;
  }
  if (in.ok() && (subscribe.packet_id == 0 || subscribe.filters.empty())) {
    return forbidden("there is no topic filter or no packet identifier");
  }
  return finish(in, frame.type, subscribe);
}

Decoded<Suback> decode_suback(const Frame& frame, Version version) {
  WireReader in(frame.body);
  Suback suback{frame.type, in.two_bytes()};
  suback.properties = read_properties(in, version);
  while (!in.at_end()) suback.reasons.push_back(static_cast<Reason>(in.byte()));
  return finish(in, frame.type, suback);
}

Decoded<Disconnect> decode_disconnect(const Frame& frame, Version version) {
  WireReader in(frame.body);
  Disconnect disconnect;
  read_optional_tail(in, version, disconnect);
  return finish(in, frame.type, disconnect);
}

}  // namespace weir::mqtt
