#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "broker/settings.h"
#include "net/mqtt_server.h"
#include "server/config.h"

namespace weir::server {

// What the command line says. Empty text and zero mean that it was not given.
struct ServerOptions {
  std::vector<std::string> rule_files;
  std::string config_file;
  std::string mqtt_address;  // Stands in for the file's listeners.
  std::string http_address;
  std::string data_folder = "./weir-data";
  std::int64_t threads = 0;
};

// The options and the configuration together, with every file that they name loaded.
struct Setup {
  ServerOptions options;  // With the number of threads filled in.
  Config config;
  broker::Settings broker;
  std::shared_ptr<const access::Policy> policy;
  std::vector<net::ListenerOptions> listeners;
  net::TlsContext http_tls;
};

// Starts nothing, so any error is one of usage or configuration.
Result<Setup> load_setup(ServerOptions options);

}  // namespace weir::server
