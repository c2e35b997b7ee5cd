#include "broker/message.h"

#include "base/stored_ranges.h"
#include "broker/message_check.h"
#include "mqtt/properties.h"
#include "mqtt/topic.h"
#include "mqtt/wire.h"

namespace weir::broker {
namespace {

enum StoredFlag : std::uint8_t { kRetain = 1, kHasOrigin = 2 };

}  // namespace

SharedMessage share(const Message& message) {
  // One allocation holds the reference count, the Message and, behind it, the text.
  const std::size_t words = (sizeof(Message) + message.size()) / sizeof(std::uint64_t) + 1;
  auto storage = std::make_shared_for_overwrite<std::uint64_t[]>(words);
  auto* copy = new (storage.get()) Message(message);
  char* text = reinterpret_cast<char*>(copy + 1);
  for (std::string_view* field : {&copy->topic, &copy->payload, &copy->properties, &copy->origin}) {
    char* const start = text;
    text = mqtt::put_bytes(text, *field);
    *field = {start, field->size()};
  }
  return {std::move(storage), copy};
}

Result<> check_message(const Message& message) {
  constexpr std::size_t kHeaderBytes = 64;
  if (!mqtt::is_valid_topic(message.topic))
    return fail("'{}' is not a valid topic", message.topic.substr(0, 200));
  if (message.qos > 2) return fail("there is no QoS {}", message.qos);
  if (message.size() + kHeaderBytes > mqtt::kLargestPacketBytes)
    return fail("a message is too large for MQTT");
  if (message.properties.empty()) return {};
  const mqtt::Properties properties{message.properties};
  if (const auto valid = mqtt::validate(properties, mqtt::PacketType::kPublish); !valid)
    return fail("{}", valid.error().detail);
  std::string forwarded;
  properties.append_forwarded(forwarded);
  if (forwarded != message.properties) return fail("a message has a property that belongs to one connection");
  return {};
}

void write_message(ByteWriter& out, const Message& message) {
  out.text(message.topic);
  out.text(message.payload);
  out.text(message.properties);
  out.fixed(message.arrival);
  out.varint(message.expires == kNever ? 0 : message.expires);
  out.fixed(message.qos);
  out.fixed<std::uint8_t>((message.retain ? kRetain : 0) | (message.origin.empty() ? 0 : kHasOrigin));
  if (!message.origin.empty()) out.text(message.origin);
}

Message read_message(ByteReader& in) {
  Message message{in.text(), in.text(), in.text(), read_moment(in)};
  if (const auto expires = static_cast<Timestamp>(in.varint()); expires != 0) message.expires = expires;
  message.qos = in.fixed<std::uint8_t>();
  const auto flags = in.fixed<std::uint8_t>();
  message.retain = (flags & kRetain) != 0;
  if ((flags & kHasOrigin) != 0) message.origin = in.text();
  if ((message.expires != kNever && !is_moment(message.expires)) || !check_message(message)) in.fail();
  return message;
}

}  // namespace weir::broker
