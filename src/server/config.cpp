#include "server/config.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/file.h"
#include "base/size.h"
#include "base/text.h"
#include "broker/consumers.h"
#include "mqtt/topic.h"
#include "programs/launcher.h"
#include "server/cluster/cluster_config.h"
#include "server/config_table.h"
#include "server/fabric_config.h"
#include "server/offload_config.h"
#include "server/operator_config.h"

namespace weir::server {
namespace {

constexpr std::size_t kMaxConfigBytes = 4 << 20;
constexpr std::size_t kMaxSecretBytes = 16 << 10;

void check_name(ConfigTable& table, const std::string& key, const std::string& name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '-'; };
  if (name.empty() || name.size() > 64 || !std::ranges::all_of(name, is_plain)) {
    table.refuse(key, "a name has 1 to 64 letters, digits, '_' and '-'");
  }
}

Result<std::string> load_secret(const SecretSource& source) {
  const char* variable = source.env.empty() ? "" : std::getenv(source.env.c_str());
  if (!variable) return fail("the environment variable {} is not set", source.env);
  std::string value = variable;
  if (source.env.empty()) value = WEIR_TRY(read_file(source.file, kMaxSecretBytes));
  value = std::string(trim(value));
  if (value.empty() || std::ranges::any_of(value, [](unsigned char c) { return std::iscntrl(c); })) {
    return fail("'{}' must hold one line of text", source.file + source.env);
  }
  return value;
}

void read_certificate(ConfigTable& table, net::TlsFiles& tls) {
  table.path("cert", tls.cert);
  table.path("key", tls.key);
  if (table.has("cert")) table.require("key");
  if (table.has("key")) table.require("cert");
}

void read_auth(ConfigTable& table, access::AuthSettings& auth) {
  table.path("password_file", auth.password_file);
  table.path("acl_file", auth.acl_file);
  bool allow_anonymous = false;
  table.flag("allow_anonymous", allow_anonymous);
  if (table.has("allow_anonymous")) auth.allow_anonymous = allow_anonymous;
}

void read_listener(ConfigTable& table, Config& config) {
  ListenerConfig listener;
  table.require("address");
  table.parsed("address", listener.address, net::parse_listen_address);
  listener.websocket = table.choice("protocol", {"mqtt", "websocket"}) == "websocket";
  read_certificate(table, listener.tls);
  table.path("client_ca", listener.tls.ca);
  if (table.has("client_ca")) table.require("cert");
  table.flag("use_identity_as_username", listener.use_identity_as_username);
  if (listener.use_identity_as_username) table.require("client_ca");

  table.accept("address", check_exposure(listener, config.auth));
  if (listener.address.port != 0 &&
      std::ranges::count(config.listeners, listener.address, &ListenerConfig::address) != 0) {
    table.refuse("address", fmt::format("there is already a listener on {}", listener.address.text()));
  }
  config.listeners.push_back(std::move(listener));
}

Result<net::Url> parse_bridge_url(const std::string& text) {
  net::Url url = WEIR_TRY(net::parse_url(text));
  if (url.is_http() || url.path.size() > 1) return fail("expected mqtt://host[:port] or mqtts://host[:port]");
  if (url.has_credentials) return fail("give credentials as username and password_file, not in the URL");
  return url;
}

void read_bridge_topics(ConfigTable& table, connectors::BridgeSettings& bridge) {
  for (auto [key, prefix] :
       {std::pair("local_prefix", &bridge.local_prefix), std::pair("remote_prefix", &bridge.remote_prefix)}) {
    table.text(key, *prefix);
    if (!prefix->empty() && !(prefix->ends_with('/') && mqtt::is_valid_topic(*prefix))) {
      table.refuse(key, fmt::format("'{}' must end in '/' and hold no wildcard", key));
    }
  }
  for (auto [key, filters] : {std::pair("out", &bridge.out), std::pair("in", &bridge.in)}) {
    table.texts(key, *filters);
    table.accept(key, broker::check_filters(*filters));
  }
  if (bridge.out.empty() && bridge.in.empty()) table.refuse("out", "a bridge needs topics in 'out' or 'in'");
}

void read_bridge_credentials(ConfigTable& table, connectors::BridgeSettings& bridge) {
  table.text("client_id", bridge.client_id);
  table.text("username", bridge.username);
  table.text("password", bridge.password);
  SecretSource source;
  table.path("password_file", source.file);
  if (!source.file.empty()) {
    if (table.has("password")) table.refuse("password", "give 'password' or 'password_file', not both");
    const Result<std::string> password = load_secret(source);
    if (table.accept("password_file", password)) bridge.password = *password;
  }
  if (!bridge.password.empty()) table.require("username");

  read_certificate(table, bridge.tls);
  table.path("ca", bridge.tls.ca);
  if (!bridge.url.is_secure() && bridge.tls != net::TlsFiles{}) {
    table.refuse("url", "'ca', 'cert' and 'key' need a URL that starts with mqtts://");
  }
}

void read_bridge(ConfigTable& table, Config& config) {
  connectors::BridgeSettings bridge;
  table.require("name");
  table.text("name", bridge.name);
  check_name(table, "name", bridge.name);
  if (std::ranges::count(config.bridges, bridge.name, &connectors::BridgeSettings::name) != 0) {
    table.refuse("name", fmt::format("there is already a bridge called '{}'", bridge.name));
  }
  table.require("url");
  table.parsed("url", bridge.url, parse_bridge_url);
  bridge.mqtt5 = table.choice("version", {"5", "3.1.1"}) == "5";
  table.flag("store_qos0", bridge.store_qos0);
  table.size("packet_size", bridge.packet_size, 64, 256 << 20);
  table.duration("keep_alive", bridge.keep_alive, kSecond, 12 * kHour);
  table.duration("max_backoff", bridge.max_backoff, 100 * kMillisecond, kHour);
  table.integer("max_in_flight", bridge.max_in_flight, 1, 30'000);
  read_bridge_topics(table, bridge);
  read_bridge_credentials(table, bridge);
  config.bridges.push_back(std::move(bridge));
}

void read_channel(ConfigTable& table, std::vector<broker::ChannelSettings>& channels) {
  broker::ChannelSettings channel;
  table.require("name");
  table.text("name", channel.name);
  check_name(table, "name", channel.name);
  if (channel.name == "default" ||
      std::ranges::count(channels, channel.name, &broker::ChannelSettings::name) != 0)
    table.refuse("name", fmt::format("there is already a channel called '{}'", channel.name));
  if (channels.size() == broker::kMaxChannels)
    table.refuse("name", fmt::format("there may be {} channels at most", broker::kMaxChannels));
  table.texts("topics", channel.topics);
  if (channel.topics.empty() || channel.topics.size() > broker::kMaxChannelTopics)
    table.refuse("topics",
                 fmt::format("a channel needs from 1 to {} filters in 'topics'", broker::kMaxChannelTopics));
  for (const std::string& filter : channel.topics) {
    const auto parsed = mqtt::parse_subscription(filter);
    if (!parsed || parsed->filter != filter)
      table.refuse("topics", fmt::format("'{}' is not a plain topic filter", filter));
  }
  table.duration("deadline", channel.deadline, kMillisecond, kDay);
  const std::string overflow = table.choice("overflow", {"oldest", "refuse", "latest"});
  if (overflow == "refuse") channel.overflow = broker::Overflow::kRefuse;
  if (overflow == "latest") channel.overflow = broker::Overflow::kLatest;
  channels.push_back(std::move(channel));
}

void read_limits(ConfigTable& table, Limits& limits) {
  table.size("packet_size", limits.packet_size, 64, 256 << 20);
  table.size("queue_size", limits.queue_size, 1 << 10, kMaxSize);
  table.size("sink_queue_size", limits.sink_queue_size, 1 << 10, kMaxSize);
  table.size("data_size", limits.data_size, 1 << 20, kMaxSize);
  table.size("queue_memory", limits.queue_memory, 1 << 10, kMaxSize);
  table.size("retained_size", limits.retained_size, 1 << 10, kMaxSize);
  table.size("subscriptions_size", limits.subscriptions_size, 1 << 10, kMaxSize);
  table.size("wills_size", limits.wills_size, 1 << 10, kMaxSize);
  table.size("input_size", limits.input_size, 1 << 10, kMaxSize);
  table.integer("connections", limits.connections, 1, 100'000'000);
  table.integer("sessions", limits.sessions, 1, 100'000'000);
  table.duration("keep_alive", limits.keep_alive, kSecond, 18 * kHour);
  table.duration("connect_timeout", limits.connect_timeout, 100 * kMillisecond, kHour);
  table.duration("write_timeout", limits.write_timeout, 100 * kMillisecond, kDay);
  table.texts("refused_filters", limits.refused_filters);
}

void read_http(ConfigTable& table, HttpConfig& http) {
  table.parsed("address", http.address, net::parse_listen_address);
  read_certificate(table, http.tls);
  table.texts("hosts", http.hosts);
  for (std::string& host : http.hosts) {
    const Result<net::Address> address = net::parse_address(host, 0);
    if (table.accept("hosts", address)) host = address->host;
  }
}

void read_rules(ConfigTable& table, RulesConfig& rules) {
  table.duration("max_wait", rules.max_wait, 0, 366 * kDay);
  table.size("checkpoint_after", rules.checkpoint_after, 1 << 10, 1 << 30);
}

void read_elastic(ConfigTable& table, ElasticConfig& elastic) {
  elastic.lat_power = table.choice("strategy", {"lat-node", "lat-power"}) == "lat-power";
  table.integer("max_replicas", elastic.max_replicas, 1, 256);
  table.flag("control_frequency", elastic.control_frequency);
  table.path("sysfs", elastic.sysfs);
}

void read_allow(ConfigTable& table, AllowConfig& allow) {
  table.paths("folders", allow.folders);
  std::vector<std::string> hosts;
  table.texts("hosts", hosts);
  for (const std::string& host : hosts) {
    const Result<net::Address> address = net::parse_address(host);
    if (!address)
      return table.refuse("hosts", fmt::format("'{}' is not a host and port, such as example.com:443", host));
    allow.hosts.push_back(*address);
  }
}

void read_secrets(ConfigTable& table, std::map<std::string, SecretSource>& secrets) {
  for (const std::string& name : table.keys()) {
    check_name(table, name, name);
    table.table(name, [&source = secrets[name]](ConfigTable& entry) {
      entry.path("file", source.file);
      entry.text("env", source.env);
      if (source.file.empty() == source.env.empty()) entry.refuse("", "a secret has either 'file' or 'env'");
    });
  }
}

}  // namespace

Result<Config> parse_config(std::string_view text, const std::string& path) {
  Config config;
  const auto read_root = [&](ConfigTable& root) {
    root.table("auth", [&](ConfigTable& table) { read_auth(table, config.auth); });
    root.tables("listener", [&](ConfigTable& table) { read_listener(table, config); });
    root.tables("bridge", [&](ConfigTable& table) { read_bridge(table, config); });
    root.tables("channel", [&](ConfigTable& table) { read_channel(table, config.channels); });
    root.table("limits", [&](ConfigTable& table) { read_limits(table, config.limits); });
    root.table("http", [&](ConfigTable& table) { read_http(table, config.http); });
    root.table("allow", [&](ConfigTable& table) { read_allow(table, config.allow); });
    root.table("rules", [&](ConfigTable& table) { read_rules(table, config.rules); });
    root.table("elastic", [&](ConfigTable& table) { read_elastic(table, config.elastic); });
    root.tables("operator", [&](ConfigTable& table) { read_operator(table, path, config.operators); });
    root.table("offload", [&](ConfigTable& table) { read_offload(table, config.offload); });
    root.table("placement", [&](ConfigTable& table) { read_placement(table, config.placement); });
    root.table("cluster", [&](ConfigTable& table) { read_cluster(table, config.cluster.emplace()); });
    root.table("fabric", [&](ConfigTable& table) { read_fabric(table, config.fabric); });
    root.table("secrets", [&](ConfigTable& table) { read_secrets(table, config.secrets); });
  };
  WEIR_TRY(ConfigTable::read(text, path, read_root));
  return config;
}

Result<Config> load_config(const std::string& path) {
  const std::string text = WEIR_TRY(read_file(path, kMaxConfigBytes));
  return parse_config(text, path);
}

Result<> check_exposure(const ListenerConfig& listener, const access::AuthSettings& auth) {
  const bool has_credentials = !auth.password_file.empty() || !listener.tls.ca.empty();
  if (net::is_loopback(listener.address.host) || has_credentials || auth.allow_anonymous == true) return {};
  return Failure(
      Error{fmt::format("a listener on {} would let in anyone who can reach it", listener.address.text()),
            {},
            "under [auth], set password_file (see weir passwd) or allow_anonymous = true"});
}

Result<std::map<std::string, std::string>> load_secrets(const Config& config) {
  std::map<std::string, std::string> values;
  for (const auto& [name, source] : config.secrets) {
    Result<std::string> value = load_secret(source);
    if (!value) return fail("the secret '{}': {}", name, value.error().message);
    values[name] = std::move(*value);
  }
  return values;
}

Result<Config> check_config(const std::string& path) {
  Config config = WEIR_TRY(load_config(path));
  WEIR_TRY(access::Policy::load(config.auth));
  for (const ListenerConfig& listener : config.listeners) WEIR_TRY(net::load_tls_context(listener.tls));
  for (const connectors::BridgeSettings& bridge : config.bridges) WEIR_TRY(net::load_tls_context(bridge.tls));
  WEIR_TRY(net::load_tls_context(config.http.tls));
  WEIR_TRY(load_secrets(config));
  WEIR_TRY(programs::check_operators(config.operators));
  WEIR_TRY(check_fabric(config));
  return config;
}

}  // namespace weir::server
