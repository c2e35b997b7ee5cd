#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"

// The configuration files of a cluster's nodes, as text.
namespace weir::mesh {

inline constexpr std::uint16_t kDefaultNatsPort = 4222;

Result<> check_node_name(const std::string& name, bool leaf);

struct NodePlan {
  std::string name;
  std::string host;  // As in a URL.
  bool loopback = false;
  bool leaf = false;
  std::uint16_t client_port = 0;
  std::uint16_t route_port = 0;
  std::uint16_t leaf_port = 0;
};

struct ClusterPlan {
  std::vector<NodePlan> nodes;
  std::string password;
  bool tls = false;           // With ca.pem, cert.pem and key.pem in each node's folder.
  bool can_sync = false;      // The nats-server is 2.10 or later.
  bool takes_leaves = false;  // The core listens for them.
};

// Its paths start with `folder`, which is empty or ends in '/'.
std::string nats_config(const ClusterPlan& plan, const NodePlan& node, const std::string& folder);
// The [cluster] table of weir.toml.
std::string cluster_table(const ClusterPlan& plan, const NodePlan& node);

}  // namespace weir::mesh
