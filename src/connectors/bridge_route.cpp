#include "connectors/bridge_route.h"

#include <algorithm>

#include "mqtt/topic.h"

namespace weir::connectors {
namespace {

// Without any "$where/": the broker that the messages come from applies that.
std::string_view topic_part(std::string_view filter) { return mqtt::parse_unshared(filter).value().filter; }

std::vector<std::string> prefixed(const std::string& prefix, std::vector<std::string> filters) {
  for (std::string& filter : filters) filter.insert(filter.size() - topic_part(filter).size(), prefix);
  return filters;
}

std::optional<std::string> carry(std::string_view topic, const std::vector<std::string>& filters,
                                 const std::string& from_prefix, const std::string& to_prefix) {
  if (!topic.starts_with(from_prefix)) return std::nullopt;
  topic.remove_prefix(from_prefix.size());
  const auto covers_it = [&](const std::string& filter) { return mqtt::matches(topic_part(filter), topic); };
  std::string carried = std::string(to_prefix).append(topic);
  if (std::ranges::none_of(filters, covers_it) || !mqtt::is_valid_topic(carried)) return std::nullopt;
  return carried;
}

std::size_t fingerprint(std::string_view topic, std::string_view payload) {
  const std::hash<std::string_view> hash;
  return hash(topic) * 31 + hash(payload);
}

}  // namespace

std::vector<std::string> BridgeRoute::local_filters() const {
  return prefixed(settings_.local_prefix, settings_.out);
}
std::vector<std::string> BridgeRoute::remote_filters() const {
  return prefixed(settings_.remote_prefix, settings_.in);
}

std::optional<std::string> BridgeRoute::outgoing_topic(std::string_view local) const {
  return carry(local, settings_.out, settings_.local_prefix, settings_.remote_prefix);
}

std::optional<std::string> BridgeRoute::incoming_topic(std::string_view remote) const {
  auto local = carry(remote, settings_.in, settings_.remote_prefix, settings_.local_prefix);
  // The far side is a client like any other, and may not speak for this server.
  const bool is_reserved = local && (local->starts_with("$weir") || local->starts_with("$SYS/"));
  return is_reserved ? std::nullopt : local;
}

bool BridgeRoute::has_crossed(mqtt::Properties properties) const {
  return std::ranges::any_of(properties.entries(), [&](const mqtt::PropertyEntry& entry) {
    return entry.name == kViaProperty && entry.text == link_;
  });
}

// The link and arrival of an earlier hop are left out: only a link that sends heartbeats may claim them.
void BridgeRoute::append_crossing(std::string& out, mqtt::Properties properties) const {
  std::string forwarded;
  properties.append_forwarded(forwarded);
  for (const mqtt::PropertyEntry& entry : mqtt::Properties{forwarded}.entries()) {
    if (entry.name != kLinkProperty && entry.name != kArrivalProperty && entry.name != kAheadProperty)
      out += entry.encoded;
  }
  mqtt::add_user_property(out, kViaProperty, link_);
}

std::string BridgeRoute::link_properties(Timestamp arrival) const {
  std::string out;
  mqtt::add_user_property(out, kLinkProperty, link_);
  mqtt::add_user_property(out, kArrivalProperty, std::to_string(arrival));
  return out;
}

std::string BridgeRoute::outgoing_properties(const broker::Message& message, bool to_weir,
                                             Timestamp now) const {
  std::string out;
  append_crossing(out, {message.properties});
  if (to_weir) out += link_properties(message.arrival);
  if (message.expires != kNever) {
    const Micros seconds = std::clamp<Micros>((message.expires - now + kSecond - 1) / kSecond, 1, UINT32_MAX);
    mqtt::add_property(out, mqtt::Property::kMessageExpiry, static_cast<std::uint32_t>(seconds));
  }
  return out;
}

std::string BridgeRoute::incoming_properties(mqtt::Properties properties) const {
  std::string out;
  append_crossing(out, properties);
  return out;
}

void EchoFilter::forget_old(Instant now) {
  for (; !sent_.empty() && (sent_.front().first + kMemory <= now || sent_.size() > kMaxRemembered);
       sent_.pop_front()) {
    const auto found = counts_.find(sent_.front().second);
    Count& count = found->second;
    count.unheard = std::min(count.unheard, --count.sent);
    if (count.sent == 0) counts_.erase(found);
  }
}

void EchoFilter::expect(std::string_view topic, std::string_view payload, Instant now) {
  forget_old(now);
  Count& count = counts_[sent_.emplace_back(now, fingerprint(topic, payload)).second];
  ++count.sent;
  ++count.unheard;
}

bool EchoFilter::is_echo(std::string_view topic, std::string_view payload, Instant now) {
  forget_old(now);
  const auto found = counts_.find(fingerprint(topic, payload));
  if (found == counts_.end() || found->second.unheard == 0) return false;
  --found->second.unheard;
  return true;
}

}  // namespace weir::connectors
