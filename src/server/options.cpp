#include "server/options.h"

#include <sched.h>
#include <sys/resource.h>

#include "mqtt/protocol.h"
#include "programs/launcher.h"
#include "server/fabric_config.h"

namespace weir::server {
namespace {

constexpr std::int64_t kMaxThreads = 256;

std::int64_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0
             ? std::min<std::int64_t>(CPU_COUNT(&cores), kMaxThreads)
             : 1;
}

Result<net::TlsContext> load_if_given(const net::TlsFiles& files) {
  return files.cert.empty() ? net::TlsContext() : net::load_tls_context(files);
}

// Clients must not take the descriptors that the store and the API need.
std::uint64_t connections_possible() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_max - std::min<std::uint64_t>(files.rlim_max / 4, 1024);
}

broker::Settings broker_settings(const Limits& limits) {
  broker::Settings settings;
  settings.packet_bytes = std::min<std::uint64_t>(limits.packet_size, mqtt::kLargestPacketBytes);
  settings.queue_bytes = limits.queue_size;
  settings.queue_memory_bytes = limits.queue_memory;
  settings.store_bytes = limits.data_size;
  settings.retained_bytes = limits.retained_size;
  settings.total_subscription_bytes = limits.subscriptions_size;
  settings.will_bytes = limits.wills_size;
  settings.input_bytes = limits.input_size;
  settings.connections = std::min(limits.connections, connections_possible());
  settings.sessions = limits.sessions;
  settings.max_keep_alive = limits.keep_alive;
  settings.connect_timeout = limits.connect_timeout;
  settings.write_timeout = limits.write_timeout;
  settings.refused_filters = limits.refused_filters;
  return settings;
}

Result<> apply_addresses(const ServerOptions& options, Config& config) {
  if (!options.mqtt_address.empty()) {
    config.listeners = {{WEIR_TRY(net::parse_listen_address(options.mqtt_address))}};
    WEIR_TRY(check_exposure(config.listeners[0], config.auth));
  }
  if (config.listeners.empty()) config.listeners.emplace_back();
  if (!options.http_address.empty())
    config.http.address = WEIR_TRY(net::parse_listen_address(options.http_address));
  return {};
}

}  // namespace

Result<Setup> load_setup(ServerOptions options) {
  if (options.threads < 0 || options.threads > kMaxThreads)
    return fail("--threads must be from 1 to {}", kMaxThreads);
  if (options.data_folder.empty()) return fail("--data needs the name of a folder");
  if (options.threads == 0) options.threads = usable_cores();
  Setup setup{std::move(options)};
  Config& config = setup.config;
  if (!setup.options.config_file.empty()) config = WEIR_TRY(load_config(setup.options.config_file));
  WEIR_TRY(apply_addresses(setup.options, config));
  WEIR_TRY(programs::check_operators(config.operators));
  WEIR_TRY(check_fabric(config));
  setup.broker = broker_settings(config.limits);
  setup.broker.channels = config.channels;
  setup.broker.clustered = config.cluster.has_value();
  setup.policy = WEIR_TRY(access::Policy::load(config.auth));
  setup.http_tls = WEIR_TRY(load_if_given(config.http.tls));
  for (const ListenerConfig& listener : config.listeners) {
    net::TlsContext tls = WEIR_TRY(load_if_given(listener.tls));
    setup.listeners.push_back(
        {listener.address, std::move(tls), listener.websocket, listener.use_identity_as_username});
  }
  return setup;
}

}  // namespace weir::server
