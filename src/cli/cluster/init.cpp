#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "access/secret.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/cluster/children.h"
#include "cli/command.h"
#include "mesh/setup/certificates.h"
#include "mesh/setup/node_files.h"
#include "net/address.h"

namespace weir::cli {
namespace {

// As from NATS's own 4222 to its 6222 and 7422.
constexpr int kRouteOffset = 2000, kLeafOffset = 3200;

struct InitOptions {
  std::vector<std::string> core;
  std::vector<std::string> leaves;
  std::string folder = "cluster";
  bool no_tls = false;
};

Result<mesh::NodePlan> parse_node(const std::string& text, bool leaf) {
  const std::size_t equals = text.find('=');
  const Result<net::Address> address = net::parse_address(text.substr(equals + 1), mesh::kDefaultNatsPort);
  if (!address || address->port == 0 || address->port > UINT16_MAX - kLeafOffset)
    return fail("'{}' is not NAME=HOST or NAME=HOST:PORT, with a port up to {}", text,
                UINT16_MAX - kLeafOffset);
  if (equals == std::string::npos && net::is_ip_address(address->host))
    return fail("give '{0}' a name, as in plant-a={0}", text);
  const std::string name =
      equals == std::string::npos ? address->host.substr(0, address->host.find('.')) : text.substr(0, equals);
  WEIR_TRY(mesh::check_node_name(name, leaf));
  const std::string both = address->text();
  return mesh::NodePlan{name,
                        both.substr(0, both.rfind(':')),
                        net::is_loopback(address->host),
                        leaf,
                        address->port,
                        static_cast<std::uint16_t>(address->port + kRouteOffset),
                        static_cast<std::uint16_t>(address->port + kLeafOffset)};
}

Result<std::vector<mesh::NodePlan>> parse_nodes(const InitOptions& options) {
  std::vector<mesh::NodePlan> nodes;
  for (const auto* list : {&options.core, &options.leaves}) {
    for (const std::string& text : *list) {
      const mesh::NodePlan node = WEIR_TRY(parse_node(text, list == &options.leaves));
      for (const mesh::NodePlan& other : nodes) {
        if (other.name == node.name) return fail("two nodes are called '{}'", node.name);
        if (other.host == node.host && other.client_port == node.client_port)
          return fail("'{}' and '{}' have the same host and port", other.name, node.name);
      }
      nodes.push_back(node);
    }
  }
  return nodes;
}

Result<mesh::Identity> settle_authority(const std::string& root) {
  if (file_exists(root + "ca.pem")) {
    std::string certificate = WEIR_TRY(read_file(root + "ca.pem"));
    std::string key = WEIR_TRY(read_file(root + "ca.key"));
    return mesh::Identity{std::move(certificate), std::move(key)};
  }
  mesh::Identity authority = WEIR_TRY(mesh::make_authority());
  WEIR_TRY(replace_file(root + "ca.key", authority.key, 0600));
  WEIR_TRY(replace_file(root + "ca.pem", authority.certificate, 0644));
  return authority;
}

Result<> write_node(const mesh::ClusterPlan& plan, const mesh::NodePlan& node,
                    const mesh::Identity& authority, const std::string& folder) {
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) return fail_on_file("make", folder);
  if (plan.tls) {
    const std::string host =
        node.host.starts_with('[') ? node.host.substr(1, node.host.size() - 2) : node.host;
    const mesh::Identity identity =
        WEIR_TRY(mesh::make_node_identity(authority, node.name, {host, "127.0.0.1"}));
    WEIR_TRY(replace_file(folder + "ca.pem", authority.certificate, 0644));
    WEIR_TRY(replace_file(folder + "cert.pem", identity.certificate, 0644));
    WEIR_TRY(replace_file(folder + "key.pem", identity.key, 0600));
  }
  WEIR_TRY(replace_file(folder + "nats.conf", mesh::nats_config(plan, node, ""), 0600));
  return replace_file(folder + "weir.toml", mesh::cluster_table(plan, node), 0600);
}

// What is there already stays, so that running it again with a longer list adds nodes.
Result<> write_cluster(const InitOptions& options, std::vector<mesh::NodePlan> nodes) {
  const std::string root = std::filesystem::path(options.folder) / "";
  std::error_code error;
  if (std::filesystem::create_directories(root, error); error)
    return fail("cannot make '{}': {}", root, error.message());
  if (!file_exists(root + "password"))
    WEIR_TRY(replace_file(root + "password", access::random_hex(16) + '\n', 0600));
  const std::string password = WEIR_TRY(read_file(root + "password"));
  const mesh::ClusterPlan plan{std::move(nodes), std::string(trim(password)), !options.no_tls,
                               find_nats_server().map(has_sync_interval).value_or(false), true};
  const mesh::Identity authority = plan.tls ? WEIR_TRY(settle_authority(root)) : mesh::Identity();
  for (const mesh::NodePlan& node : plan.nodes) {
    const std::string folder = root + node.name + '/';
    const bool exists = file_exists(folder + "weir.toml");
    if (!exists) WEIR_TRY(write_node(plan, node, authority, folder));
    fmt::print("{} {}, for {}\n", exists ? "Kept" : "Wrote", folder, node.host);
  }
  fmt::print(
      "\nCopy each folder to its machine, and run these in it:\n  nats-server -c nats.conf\n  weir serve -c "
      "weir.toml\n"
      "Keep {} private: adding a node needs it.\n",
      root);
  if (options.core.size() % 2 == 0)
    fmt::print("A core of {} survives no more failures than one of {}.\n", options.core.size(),
               options.core.size() - 1);
  if (!plan.can_sync)
    fmt::print("With nats-server 2.10 or later, turn on sync_interval in each nats.conf.\n");
  return {};
}

ExitStatus init(const InitOptions& options) {
  if (options.folder.empty()) return report({"--dir needs the name of a folder"}, kBadUsage);
  Result<std::vector<mesh::NodePlan>> nodes = parse_nodes(options);
  if (!nodes) return report(nodes.error(), kBadUsage);
  const Result<> written = write_cluster(options, std::move(*nodes));
  return written ? kDone : report(written.error(), kFailed);
}

}  // namespace

Command cluster_init_command() {
  const auto options = std::make_shared<InitOptions>();
  return {
      "init",
      "Write each node's configuration, with credentials and TLS",
      "weir cluster init a=a.example.com b=b.example.com c=c.example.com --leaf mill=mill.example.com",
      {{"nodes", &options->core, "The core nodes, each as NAME=HOST[:PORT]; three or five are best", true},
       {"--leaf", &options->leaves, "A site that keeps working when cut off, as NAME=HOST[:PORT]"},
       {"--dir", &options->folder, "Where to write a folder for each node (./cluster)"},
       {"--no-tls", &options->no_tls, "Leave TLS out, for a network that is private already"}},
      [options] { return init(*options); }};
}

}  // namespace weir::cli
