#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "access/policy.h"
#include "base/result.h"
#include "base/time.h"
#include "broker/channel_settings.h"
#include "connectors/bridge_settings.h"
#include "fabric/settings.h"
#include "mesh/settings.h"
#include "net/address.h"
#include "net/tls_context.h"
#include "offload/settings.h"
#include "programs/settings.h"
#include "server/placement/settings.h"

namespace weir::server {

struct ListenerConfig {
  net::Address address{"127.0.0.1", 1883};
  bool websocket = false;
  net::TlsFiles tls;  // Plain TCP if there is no certificate.
  // The common name of the client's certificate is its user name, and no password is asked for.
  bool use_identity_as_username = false;
};

struct Limits {
  std::uint64_t packet_size = std::uint64_t{16} << 20;
  std::uint64_t queue_size = std::uint64_t{1} << 30;        // Of each session and bridge.
  std::uint64_t sink_queue_size = std::uint64_t{64} << 20;  // Of each rule's file or http sink.
  std::uint64_t data_size = std::uint64_t{16} << 30;        // Of the whole data folder.
  std::uint64_t queue_memory = std::uint64_t{8} << 20;      // Of each session, before it spills to disk.
  std::uint64_t retained_size = std::uint64_t{1} << 30;
  std::uint64_t subscriptions_size = std::uint64_t{2} << 30;
  std::uint64_t wills_size = std::uint64_t{256} << 20;
  std::uint64_t input_size = std::uint64_t{512} << 20;
  std::uint64_t connections = 100'000;
  std::uint64_t sessions = 1'000'000;
  Micros keep_alive = 0;  // The longest that an MQTT 5 client may use; 0 for any.
  Micros connect_timeout = 10 * kSecond;
  Micros write_timeout = 2 * kMinute;
  std::vector<std::string> refused_filters;
};

struct HttpConfig {
  net::Address address{"127.0.0.1", 9883};
  net::TlsFiles tls;
  std::vector<std::string> hosts;  // Names that requests may use, beside localhost and IP addresses.
};

// What SQL sent through the API may reach.
struct AllowConfig {
  std::vector<std::string> folders;
  std::vector<net::Address> hosts;
};

struct RulesConfig {
  Micros max_wait = kHour;  // For another Weir's bridge, once it has gone silent.
  std::uint64_t checkpoint_after = std::uint64_t{8} << 20;  // Bytes of journal.
};

struct ElasticConfig {
  bool lat_power = false;
  int max_replicas = 256;  // Of one operator. All together stay within --threads.
  bool control_frequency = false;
  std::string sysfs = "/sys";

  bool operator==(const ElasticConfig&) const = default;
};

// Exactly one of the two is set.
struct SecretSource {
  std::string file;
  std::string env;
};

// Every path in it is absolute.
struct Config {
  std::vector<ListenerConfig> listeners;  // Empty if the file names none.
  access::AuthSettings auth;
  std::vector<connectors::BridgeSettings> bridges;
  std::vector<broker::ChannelSettings> channels;
  Limits limits;
  HttpConfig http;
  AllowConfig allow;
  RulesConfig rules;
  ElasticConfig elastic;
  std::vector<programs::OperatorSettings> operators;
  offload::Settings offload;
  std::optional<mesh::Settings> cluster;
  PlacementConfig placement;
  fabric::Settings fabric;
  std::map<std::string, SecretSource> secrets;
};

// `path` names the text in errors, and relative paths start from its folder.
Result<Config> parse_config(std::string_view text, const std::string& path);
Result<Config> load_config(const std::string& path);

// Refuses a listener that strangers could reach without credentials. Parsing checks the file's own; check
// one from the command line with this.
Result<> check_exposure(const ListenerConfig& listener, const access::AuthSettings& auth);

// The values of [secrets], by name.
Result<std::map<std::string, std::string>> load_secrets(const Config& config);

// Loads the configuration and every file that it names, and starts nothing.
Result<Config> check_config(const std::string& path);

}  // namespace weir::server
