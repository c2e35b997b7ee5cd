#include "cli/demo/clients.h"

#include "mqtt/topic.h"

namespace weir::cli {
namespace {

Result<> open(net::MqttClient& client, const net::Address& broker, std::string_view id,
              const std::vector<std::string>& filters) {
  const auto granted = std::make_shared<bool>(filters.empty());
  net::MqttClient::Options options{.url = {"mqtt", broker}, .connect = {.client_id = id}};
  options.events.on_subscribed = [granted](const mqtt::Suback&) { *granted = true; };
  options.events.on_message = [](const mqtt::Publish& message) {
    fmt::print("{} {}\n", message.topic, message.payload);
  };
  WEIR_TRY(client.connect(std::move(options)));
  mqtt::Subscribe subscribe;
  for (const std::string& filter : filters) subscribe.filters.push_back({filter, {}});
  if (!filters.empty()) client.session().subscribe(std::move(subscribe));
  while (!*granted) WEIR_TRY(client.exchange());
  return {};
}

}  // namespace

Result<> DemoClients::connect(const net::Address& broker) {
  WEIR_TRY(open(control_room_, broker, "control-room", {"results/#", std::string(Plant::kTrips)}));
  WEIR_TRY(open(maintenance_, broker, "maintenance", {mqtt::where_prefix(Plant::kShaking) + "plant/#"}));
  return open(plant_, broker, "plant", {});
}

Result<> DemoClients::exchange(std::span<const Plant::Reading> readings) {
  for (const Plant::Reading& reading : readings) plant_.session().publish({reading.topic, reading.payload});
  for (net::MqttClient* client : {&plant_, &control_room_, &maintenance_})
    WEIR_TRY(client->exchange(monotonic_now()));
  return {};
}

void DemoClients::close() {
  for (net::MqttClient* client : {&plant_, &control_room_, &maintenance_})
    static_cast<void>(client->close(monotonic_now() + kSecond));
}

}  // namespace weir::cli
