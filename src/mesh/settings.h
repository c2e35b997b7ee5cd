#pragma once

#include <string>
#include <vector>

namespace weir::mesh {

// How this node proves itself to every NATS server of the cluster. Each may be empty.
struct Credentials {
  std::string user;
  std::string password;
  std::string token;
  std::string file;  // A .creds file.
  std::string ca;
  std::string cert;
  std::string key;

  bool operator==(const Credentials&) const = default;
};

// URLs are nats://host:port or tls://host:port, without credentials.
struct Settings {
  std::string node;
  std::string nats = "nats://127.0.0.1:4222";
  std::string advertise;          // The same server, as other nodes reach it.
  std::vector<std::string> core;  // The core's servers.
  bool leaf = false;              // Its server's JetStream domain is the node's name.
  Credentials credentials;

  bool operator==(const Settings&) const = default;
};

}  // namespace weir::mesh
