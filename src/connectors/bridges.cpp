#include "connectors/bridges.h"

#include <algorithm>

#include "access/secret.h"
#include "base/log.h"
#include "connectors/bridge.h"

namespace weir::connectors {
namespace {

Result<BridgeRecord> load_or_make_record(broker::LocalBroker& broker, const std::string& name) {
  const auto stored = WEIR_TRY(broker.read(kBridgeSpace, name));
  if (stored) return decode_bridge_record(*stored);
  BridgeRecord record{.link = fmt::format("weir-{}-{}", name, access::random_hex(5))};
  WEIR_TRY(broker.commit({.changes = {store::Change::put(kBridgeSpace, name, encode(record))}}));
  WEIR_TRY(broker.sync());  // The far side will keep a session under this name.
  return record;
}

// Its backlog is kept, in case the server was only started with the wrong configuration.
Result<> retire(broker::LocalBroker& broker, const std::string& name) {
  auto consumer =
      WEIR_TRY(broker.open_consumer({.name = Bridge::consumer_name(name), .durable = true, .ready = [] {}}));
  WEIR_TRY(consumer->set_filters({}));
  const auto queued = consumer->info().queued_messages;
  consumer.reset();
  if (queued == 0) {
    broker.erase_consumer(Bridge::consumer_name(name));
  } else {
    log::warning("bridge {} is not in the configuration; its {} queued messages wait for its return", name,
                 queued);
  }
  return {};
}

}  // namespace

Bridges::Bridges() = default;

Bridges::~Bridges() {
  for (const auto& bridge : bridges_) bridge->ask_to_stop();
}

Result<std::unique_ptr<Bridges>> Bridges::open(broker::LocalBroker& broker,
                                               const std::vector<BridgeSettings>& all,
                                               std::uint64_t packet_size) {
  const auto known = WEIR_TRY(broker.scan({.space = kBridgeSpace}));
  for (const store::KeyValue& record : known) {
    if (std::ranges::count(all, record.key, &BridgeSettings::name) == 0) WEIR_TRY(retire(broker, record.key));
  }
  std::unique_ptr<Bridges> bridges(new Bridges);
  for (const BridgeSettings& settings : all) {
    WEIR_TRY(net::load_tls_context(settings.tls));
    BridgeRecord record = WEIR_TRY(load_or_make_record(broker, settings.name));
    bridges->bridges_.push_back(std::make_unique<Bridge>(broker, settings, std::move(record), packet_size));
    WEIR_TRY(bridges->bridges_.back()->open());
  }
  return bridges;
}

void Bridges::start() {
  for (const auto& bridge : bridges_) bridge->start();
}

std::vector<BridgeStatus> Bridges::status() const {
  std::vector<BridgeStatus> all;
  for (const auto& bridge : bridges_) all.push_back(bridge->status());
  return all;
}

void Bridges::write_metrics(MetricsWriter& out) const {
  const std::vector<BridgeStatus> all = status();
  const auto family = [&](const char* name, const char* type, const char* help, auto field) {
    out.family(name, type, help);
    for (const BridgeStatus& each : all)
      out.sample(static_cast<double>(each.*field), {{"bridge", each.name}});
  };
  family("weir_bridge_connected", "gauge", "1 while the link is up.", &BridgeStatus::connected);
  family("weir_bridge_connections_total", "counter", "Times that the link came up.",
         &BridgeStatus::connections);
  family("weir_bridge_queued_messages", "gauge", "Not yet acknowledged by the far side.",
         &BridgeStatus::queued);
  family("weir_bridge_queued_bytes", "gauge", "Their size.", &BridgeStatus::queued_bytes);
  family("weir_bridge_sent_total", "counter", "Messages that the far side took.", &BridgeStatus::sent);
  family("weir_bridge_received_total", "counter", "Messages from the far side.", &BridgeStatus::received);
  family("weir_bridge_refused_total", "counter", "Messages that the far side will never take.",
         &BridgeStatus::refused);
  family("weir_bridge_dropped_total", "counter", "Messages lost for lack of room.", &BridgeStatus::dropped);
}

}  // namespace weir::connectors
