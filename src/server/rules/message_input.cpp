#include "server/rules/message_input.h"

#include "connectors/bridge_route.h"
#include "data/convert.h"
#include "mqtt/properties.h"

namespace weir::server {

dataflow::Input to_input(const broker::Message& message, Timestamp arrival) {
  dataflow::Input input{
      .topic = message.topic, .payload = message.payload, .arrival = arrival, .node = message.origin};
  input.stored = message.retain && message.payload.empty();
  if (message.properties.empty() || input.clears()) return input;
  const mqtt::Properties properties{message.properties};
  const Value first_arrival = parse_number(properties.user(connectors::kArrivalProperty).value_or(""));
  if (!first_arrival.is(Type::Int) || first_arrival.as_int() < 0) return input;
  input.link = properties.user(connectors::kLinkProperty).value_or("");
  input.first_arrival = first_arrival.as_int();
  input.ahead = properties.user(connectors::kAheadProperty).has_value();
  return input;
}

void acknowledge(broker::Commit& commit, const broker::Delivery& delivery) {
  if (delivery.sequence == 0) return;
  auto& acknowledgements = commit.acknowledgements;
  if (!acknowledgements.empty() && acknowledgements.back().channel == delivery.channel)
    acknowledgements.pop_back();
  acknowledgements.push_back({delivery.sequence, delivery.channel});
}

}  // namespace weir::server
