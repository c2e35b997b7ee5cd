#include "server/fabric_config.h"

#include <net/if.h>

#include <cmath>

#include "fabric/encoding/schema.h"
#include "fabric/wire/seal.h"
#include "mqtt/topic.h"
#include "server/config_table.h"

namespace weir::server {
namespace {

void read_attribute(ConfigTable& table, std::vector<fabric::AttributeSettings>& attributes) {
  fabric::AttributeSettings attribute;
  for (const char* key : {"name", "min", "max"}) table.require(key);
  table.text("name", attribute.name);
  table.number("min", attribute.min);
  table.number("max", attribute.max);
  table.accept("name", fabric::parse_attribute(attribute.name));
  if (attribute.min >= attribute.max) table.refuse("max", "'max' must be above 'min'");
  if (!std::isfinite(attribute.max - attribute.min)) table.refuse("max", "the range is too wide");
  if (std::ranges::count(attributes, attribute.name, &fabric::AttributeSettings::name) != 0)
    table.refuse("name", fmt::format("there is already an attribute '{}'", attribute.name));
  if (attributes.size() == fabric::kMaxAttributes)
    table.refuse("name", fmt::format("the fabric takes at most {} attributes", fabric::kMaxAttributes));
  attributes.push_back(std::move(attribute));
}

void read_node(ConfigTable& table, fabric::Settings& settings) {
  table.text("interface", settings.interface);
  if (settings.interface.size() >= IFNAMSIZ)
    table.refuse("interface", "that is too long for a network interface's name");
  table.texts("topics", settings.topics);
  for (const std::string& topic : settings.topics)
    if (!mqtt::is_valid_filter(topic))
      table.refuse("topics", fmt::format("'{}' is not a topic filter", topic));
  table.tables("attributes", [&](ConfigTable& entry) { read_attribute(entry, settings.attributes); });
  table.path("sample", settings.sample);
  table.integer("bits", settings.bits, 1, fabric::kMaxBits);
  table.integer("prefixes", settings.prefixes, 1, 1024);
  table.flag("advertise", settings.advertise);
  table.integer("max_rate", settings.max_rate, 1, 100'000'000);
  if (table.has("interface") || table.has("sample")) table.require("attributes");
  if (table.has("interface") && settings.topics.empty())
    table.refuse("topics", "[fabric] needs at least one of 'topics'");
}

void read_controller(ConfigTable& table, fabric::Settings& settings) {
  table.parsed("listen", settings.listen, net::parse_listen_address);
  table.path("cert", settings.tls.cert);
  table.path("key", settings.tls.key);
  table.path("client_ca", settings.tls.ca);
  if (table.has("cert") || table.has("key") || table.has("client_ca"))
    for (const char* key : {"cert", "key", "client_ca"}) table.require(key);
  table.accept("listen", check_controller_exposure(settings));
  table.integer("flow_budget", settings.flow_budget, fabric::kMinFlowBudget, 500'000);
  table.integer("trees", settings.trees, 1, fabric::kMaxTrees);
  if (!std::has_single_bit(static_cast<unsigned>(settings.trees)))
    table.refuse("trees", "'trees' must be 1, 2, 4 or 8");
}

}  // namespace

void read_fabric(ConfigTable& table, fabric::Settings& settings) {
  table.require("key_file");
  table.path("key_file", settings.key_file);
  table.integer("port", settings.port, 1, 65535);
  read_node(table, settings);
  read_controller(table, settings);
}

Result<> check_controller_exposure(const fabric::Settings& settings) {
  if (net::is_loopback(settings.listen.host) || !settings.tls.ca.empty()) return {};
  return Failure(
      Error{fmt::format("a controller on {} would take any device for a switch", settings.listen.text()),
            std::nullopt, "listen on loopback, or set cert, key and client_ca under [fabric] for TLS"});
}

Result<> check_fabric(const Config& config) {
  const fabric::Settings& settings = config.fabric;
  if (settings.interface.empty()) return {};
  if (!config.cluster) return fail("a node with an 'interface' under [fabric] needs a [cluster] too");
  WEIR_TRY(fabric::load_key(settings.key_file));
  WEIR_TRY(fabric::Schema::load(settings));
  return {};
}

}  // namespace weir::server
