#include "connectors/bridge_sender.h"

#include <algorithm>

#include "base/log.h"
#include "mqtt/encode.h"
#include "mqtt/portable.h"

namespace weir::connectors {
namespace {

// Whether the far side objects to the message itself, so that keeping it would only block those behind it.
bool is_final(mqtt::Reason reason) {
  using enum mqtt::Reason;
  return reason == kNotAuthorized || reason == kTopicNameInvalid || reason == kPacketTooLarge ||
         reason == kPayloadFormatInvalid;
}

}  // namespace

std::size_t BridgeSender::room() const {
  if (held_bytes_.value() >= kWindowBytes) return 0;
  return settings_.max_in_flight - std::min<std::size_t>(settings_.max_in_flight, window_.size());
}

std::size_t BridgeSender::room_for_any(std::size_t receive_maximum) const {
  if (empty()) return 1;  // It tells whether there is anything to yield to.
  if (yields_to_ == kNever) return room();
  const std::size_t most = std::min<std::size_t>(settings_.max_in_flight, receive_maximum);
  const std::size_t slots = most - (most + 2) / 4;
  const auto bytes = static_cast<std::size_t>(held_bytes_.value());
  if (window_.size() >= slots || bytes >= pacer_.window()) return 0;
  const std::size_t that_fit = 1 + (pacer_.window() - bytes) * window_.size() / bytes;
  return std::min({room(), slots - window_.size(), that_fit});
}

void BridgeSender::add(broker::Delivery delivery) {
  if (delivery.yields_to != kNever) yields_to_ = delivery.yields_to;
  held_.add();
  held_bytes_.add(static_cast<std::int64_t>(delivery.message->size()));
  window_.push_back({std::move(delivery)});
}

void BridgeSender::send(mqtt::ClientSession& session, Timestamp wall, Instant now) {
  for (; next_ < window_.size() && session.can_publish(1) && session.in_flight() < settings_.max_in_flight;
       ++next_) {
    if (!window_[next_].done) send_one(window_[next_], session, wall, now);
  }
}

void BridgeSender::send_one(Slot& slot, mqtt::ClientSession& session, Timestamp wall, Instant now) {
  const broker::Message& message = *slot.delivery.message;
  slot.done = message.expires <= wall || route_.has_crossed({message.properties});
  if (slot.done) return;
  const std::optional<std::string> topic = route_.outgoing_topic(message.topic);
  if (!topic) return give_up(slot, "it has no topic on the far side");

  const mqtt::ServerTerms& terms = session.terms();
  const bool is_v5 = session.version() == mqtt::Version::k5;
  std::string properties = is_v5 ? route_.outgoing_properties(message, terms.is_weir, wall) : "";
  if (terms.is_weir && slot.delivery.overtook) mqtt::add_user_property(properties, kAheadProperty, "1");
  const mqtt::Publish publish{.topic = *topic,
                              .payload = message.payload,
                              .properties = {properties},
                              .qos = message.qos > 0 || settings_.store_qos0,
                              .retain = message.retain && terms.retain_available};
  if (encoded_size(publish, session.version()) >
      std::min<std::uint64_t>(terms.maximum_packet_size, settings_.packet_size)) {
    return give_up(slot, "it is larger than the far side takes");
  }
  if (!mqtt::is_portable(publish)) return give_up(slot, "its topic or a property has a control character");
  if (!is_v5 && route_.incoming_topic(*topic)) echoes_.expect(*topic, message.payload, now);
  slot.packet_id = session.publish(publish);
  slot.done = publish.qos == 0;
  if (slot.done) return sent_.add();
  pacer_.on_sent(slot.packet_id, static_cast<std::size_t>(held_bytes_.value()), now);
}

void BridgeSender::give_up(Slot& slot, std::string_view why) {
  slot.done = true;
  refused_.add();
  log::warning("bridge {}: dropped a message on '{}': {}", settings_.name, slot.delivery.message->topic, why);
}

Result<> BridgeSender::on_published(std::uint16_t packet_id, mqtt::Reason reason, Instant now) {
  pacer_.on_acknowledged(packet_id, yields_to_, now);
  const auto end = window_.begin() + static_cast<std::ptrdiff_t>(next_);
  const auto slot = std::find_if(window_.begin(), end,
                                 [&](const Slot& each) { return !each.done && each.packet_id == packet_id; });
  if (slot == end) return {};
  if (is_final(reason)) {
    give_up(*slot, fmt::format("the far side said: {}", describe(reason)));
  } else if (is_failure(reason)) {
    return fail("the far side cannot take messages now: {}", describe(reason));
  } else {
    slot->done = true;
    sent_.add();
  }
  return {};
}

std::vector<broker::Commit::Acknowledgement> BridgeSender::release() {
  using Acknowledgement = broker::Commit::Acknowledgement;
  std::vector<Acknowledgement> released;
  for (; can_release(); window_.pop_front()) {
    const broker::Delivery& delivery = window_.front().delivery;
    held_.add(-1);
    held_bytes_.add(-static_cast<std::int64_t>(delivery.message->size()));
    if (next_ > 0) --next_;
    if (delivery.sequence == 0) continue;
    const auto same_channel = std::ranges::find(released, delivery.channel, &Acknowledgement::channel);
    (same_channel == released.end() ? released.emplace_back() : *same_channel) = {delivery.sequence,
                                                                                  delivery.channel};
  }
  return released;
}

}  // namespace weir::connectors
