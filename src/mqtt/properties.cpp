#include "mqtt/properties.h"

#include "mqtt/topic.h"
#include "mqtt/wire.h"

namespace weir::mqtt {
namespace {

enum class Encoding : std::uint8_t {
  kUnknown,
  kFlag,
  kTwoBytes,
  kFourBytes,
  kVarint,
  kString,
  kBinary,
  kPair
};

struct Rule {
  Encoding encoding = Encoding::kUnknown;
  unsigned packets = 0;
  bool nonzero = false;
};

constexpr unsigned bit(PacketType type) { return 1U << static_cast<unsigned>(type); }

// Table 2-4 of the MQTT 5 specification.
Rule rule_for(Property id) {
  using enum Property;
  using enum Encoding;
  using enum PacketType;
  constexpr unsigned kMessage = bit(kPublish) | bit(kWillProperties);
  constexpr unsigned kHandshake = bit(kConnect) | bit(kConnack);
  constexpr unsigned kRequests = kMessage | bit(kConnect) | bit(kSubscribe) | bit(kUnsubscribe);
  switch (id) {
    case kPayloadFormat: return {kFlag, kMessage};
    case kMessageExpiry: return {kFourBytes, kMessage};
    case kContentType:
    case kResponseTopic: return {kString, kMessage};
    case kCorrelationData: return {kBinary, kMessage};
    case kSubscriptionId: return {kVarint, bit(kPublish) | bit(kSubscribe), true};
    case kSessionExpiry: return {kFourBytes, kHandshake | bit(kDisconnect)};
    case kAssignedClientId:
    case kResponseInformation: return {kString, bit(kConnack)};
    case kServerKeepAlive: return {kTwoBytes, bit(kConnack)};
    case kAuthenticationMethod: return {kString, kHandshake | bit(kAuth)};
    case kAuthenticationData: return {kBinary, kHandshake | bit(kAuth)};
    case kRequestProblemInformation:
    case kRequestResponseInformation: return {kFlag, bit(kConnect)};
    case kWillDelay: return {kFourBytes, bit(kWillProperties)};
    case kServerReference: return {kString, bit(kConnack) | bit(kDisconnect)};
    case kReasonString: return {kString, ~kRequests};
    case kReceiveMaximum: return {kTwoBytes, kHandshake, true};
    case kTopicAliasMaximum: return {kTwoBytes, kHandshake};
    case kTopicAlias: return {kTwoBytes, bit(kPublish)};
    case kUserProperty: return {kPair, ~0U};
    case kMaximumPacketSize: return {kFourBytes, kHandshake, true};
    case kMaximumQos:
    case kRetainAvailable:
    case kWildcardsAvailable:
    case kSubscriptionIdsAvailable:
    case kSharedSubscriptionsAvailable: return {kFlag, bit(kConnack)};
  }
  return {};
}

// Calls `visit` until it returns false; the result is whether the bytes up to there were well-formed.
template <typename Visit>
bool for_each(std::string_view bytes, Visit visit) {
  for (WireReader in(bytes); !in.at_end();) {
    const std::string_view start = in.rest();
    PropertyEntry entry{static_cast<Property>(in.byte())};
    switch (rule_for(entry.id).encoding) {
      case Encoding::kUnknown: return false;
      case Encoding::kFlag: entry.number = in.byte(); break;
      case Encoding::kTwoBytes: entry.number = in.two_bytes(); break;
      case Encoding::kFourBytes: entry.number = in.four_bytes(); break;
      case Encoding::kVarint: entry.number = in.varint(); break;
      case Encoding::kPair: entry.name = in.binary(); [[fallthrough]];
      case Encoding::kString:
      case Encoding::kBinary: entry.text = in.binary(); break;
    }
    if (!in.ok()) return false;
    entry.encoded = start.substr(0, start.size() - in.rest().size());
    if (!visit(entry)) break;
  }
  return true;
}

std::optional<PropertyEntry> find(std::string_view bytes, Property id, std::string_view name = {}) {
  std::optional<PropertyEntry> found;
  for_each(bytes, [&](const PropertyEntry& entry) {
    if (entry.id == id && entry.name == name) found = entry;
    return !found;
  });
  return found;
}

Decoded<> check(const PropertyEntry& entry, PacketType packet, bool repeated) {
  const Rule rule = rule_for(entry.id);
  if ((rule.packets & bit(packet)) == 0) return malformed("a property does not belong in this packet");
  if (rule.encoding != Encoding::kBinary && !(is_valid_string(entry.name) && is_valid_string(entry.text))) {
    return malformed("a property is not valid UTF-8");
  }
  const bool may_repeat = entry.id == Property::kUserProperty ||
                          (entry.id == Property::kSubscriptionId && packet == PacketType::kPublish);
  if (repeated && !may_repeat) return forbidden("a property is repeated");
  if ((rule.nonzero && entry.number == 0) || (rule.encoding == Encoding::kFlag && entry.number > 1)) {
    return forbidden("a property is out of range");
  }
  if (entry.id == Property::kResponseTopic && !is_valid_topic(entry.text)) {
    return forbidden("the response topic is not a topic name");
  }
  return {};
}

}  // namespace

std::optional<std::uint32_t> Properties::number(Property id) const {
  const auto entry = find(bytes, id);
  return entry ? std::optional(entry->number) : std::nullopt;
}

std::optional<std::string_view> Properties::text(Property id) const {
  const auto entry = find(bytes, id);
  return entry ? std::optional(entry->text) : std::nullopt;
}

std::optional<std::string_view> Properties::user(std::string_view name) const {
  const auto entry = find(bytes, Property::kUserProperty, name);
  return entry ? std::optional(entry->text) : std::nullopt;
}

std::vector<PropertyEntry> Properties::entries() const {
  std::vector<PropertyEntry> all;
  for_each(bytes, [&](const PropertyEntry& entry) {
    all.push_back(entry);
    return true;
  });
  return all;
}

void Properties::append_forwarded(std::string& out) const {
  for_each(bytes, [&](const PropertyEntry& entry) {
    const bool per_hop = entry.id == Property::kTopicAlias || entry.id == Property::kMessageExpiry ||
                         entry.id == Property::kWillDelay || entry.id == Property::kSubscriptionId;
    if (!per_hop) out.append(entry.encoded);
    return true;
  });
}

void add_property(std::string& out, Property id, std::uint32_t number) {
  WireWriter writer(out);
  writer.byte(static_cast<unsigned>(id));
  switch (rule_for(id).encoding) {
    case Encoding::kTwoBytes: return writer.two_bytes(number);
    case Encoding::kFourBytes: return writer.four_bytes(number);
    case Encoding::kVarint: return writer.varint(number);
    default: return writer.byte(number);
  }
}

void add_property(std::string& out, Property id, std::string_view text) {
  out.push_back(static_cast<char>(id));
  WireWriter(out).string(text);
}

void add_user_property(std::string& out, std::string_view name, std::string_view text) {
  add_property(out, Property::kUserProperty, name);
  WireWriter(out).string(text);
}

Decoded<> validate(Properties properties, PacketType packet) {
  std::uint64_t seen = 0;
  Decoded<> verdict;
  const bool well_formed = for_each(properties.bytes, [&](const PropertyEntry& entry) {
    const std::uint64_t mask = std::uint64_t{1} << static_cast<unsigned>(entry.id);
    verdict = check(entry, packet, (seen & mask) != 0);
    seen |= mask;
    return verdict.has_value();
  });
  return well_formed ? verdict : malformed("a property is unknown or cut short");
}

}  // namespace weir::mqtt
