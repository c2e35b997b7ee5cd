#include "connectors/bridge_receiver.h"

#include "base/check.h"
#include "base/log.h"

namespace weir::connectors {

void BridgeReceiver::start_connection() {
  std::erase_if(held_, [&](const broker::SharedMessage& message) {
    if (message->qos > 0) held_bytes_ -= message->size() + sizeof *message;
    return message->qos > 0;
  });
  owed_.clear();
}

Result<> BridgeReceiver::on_message(const mqtt::Publish& publish, Timestamp wall, Instant now) {
  if (held_bytes_ > kMaxHeldBytes) {
    if (publish.qos > 0) return fail("this broker is too far behind to take more messages");
    dropped_.add();
    return {};
  }
  // One that is not carried waits for nothing but its turn.
  const std::optional<std::string> topic = route_.incoming_topic(publish.topic);
  const bool is_carried = topic && !route_.has_crossed(publish.properties) &&
                          !echoes_.is_echo(publish.topic, publish.payload, now);
  if (publish.qos > 0) owed_.push_back({is_carried ? commits_ + 1 : 0, publish.packet_id, publish.qos});
  if (!is_carried) return {};

  const std::string properties = route_.incoming_properties(publish.properties);
  const auto expiry_seconds = publish.properties.number(mqtt::Property::kMessageExpiry);
  held_.push_back(broker::share({.topic = *topic,
                                 .payload = publish.payload,
                                 .properties = properties,
                                 .expires = expiry_seconds ? wall + *expiry_seconds * kSecond : kNever,
                                 .qos = publish.qos,
                                 .retain = publish.retain}));
  held_bytes_ += held_.back()->size() + sizeof(broker::Message);
  return {};
}

void BridgeReceiver::commit(broker::LocalBroker& broker, const broker::Consumer& consumer) {
  if (held_.empty() || broker.congested(&consumer)) return;
  for (const broker::SharedMessage& message : held_) {
    const Result<> routed = broker.commit({.from = &consumer, .messages = {*message}});
    (routed ? received_ : dropped_).add();
    if (!routed)
      log::warning("a bridge dropped a message for '{}': {}", message->topic, routed.error().message);
  }
  held_.clear();
  held_bytes_ = 0;
  const auto on_durable = [durable = durable_commits_, number = ++commits_, wake = wake_] {
    *durable = number;
    wake();
  };
  if (!owed_.empty()) WEIR_CHECK(broker.commit({.on_durable = on_durable}));
}

void BridgeReceiver::acknowledge(mqtt::ClientSession& session) {
  for (; !owed_.empty() && owed_.front().commit <= *durable_commits_; owed_.pop_front()) {
    session.acknowledge(owed_.front().packet_id, owed_.front().qos);
  }
}

}  // namespace weir::connectors
