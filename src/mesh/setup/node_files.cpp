#include "mesh/setup/node_files.h"

#include <algorithm>

#include "data/json.h"
#include "mesh/stream_log.h"

namespace weir::mesh {
namespace {

constexpr std::string_view kCoreDomain = "core";

std::string quoted(std::string_view text) {
  std::string out;
  append_json_string(out, text);
  return out;
}

std::string listen_address(const NodePlan& node, std::uint16_t port) {
  return quoted(fmt::format("{}:{}", node.loopback ? node.host : "0.0.0.0", port));
}

std::string core_urls(const ClusterPlan& plan, std::string_view start, std::uint16_t NodePlan::* port) {
  std::string urls;
  for (const NodePlan& node : plan.nodes) {
    if (!node.leaf)
      urls += fmt::format("{}\"{}{}:{}\"", urls.empty() ? "" : ", ", start, node.host, node.*port);
  }
  return '[' + urls + ']';
}

}  // namespace

Result<> check_node_name(const std::string& name, bool leaf) {
  if (name.size() > 64 || !is_name(name) || name.find('.') != std::string::npos)
    return fail("a node's name has 1 to 64 letters, digits, '_' and '-', unlike '{}'", name);
  if (leaf && (name == kCoreDomain || name == "API")) return fail("a leaf cannot be called '{}'", name);
  return {};
}

std::string nats_config(const ClusterPlan& plan, const NodePlan& node, const std::string& folder) {
  const auto tls = [&](std::string_view indent, bool verify) {
    if (!plan.tls) return std::string();
    return fmt::format("{}tls {{ cert_file: {}, key_file: {}, ca_file: {}{} }}\n", indent,
                       quoted(folder + "cert.pem"), quoted(folder + "key.pem"), quoted(folder + "ca.pem"),
                       verify ? ", verify: true, timeout: 5" : "");
  };
  const std::string authorization =
      fmt::format("authorization {{ user: weir, password: {}, timeout: 5 }}\n", quoted(plan.password));
  const std::string login = fmt::format("nats://weir:{}@", plan.password);
  std::string text = fmt::format("server_name: {}\nlisten: {}\n{}{}", quoted(node.name),
                                 listen_address(node, node.client_port), authorization, tls("", true));
  text +=
      "# A link that has gone silent is dropped, and made again, within seconds.\nping_interval: "
      "\"2s\"\nping_max: 2\n";
  text += fmt::format(
      "\njetstream {{\n  store_dir: {}\n  domain: {}\n"
      "  # Streams reserve their caps against this, and use far less.\n  max_file_store: 1TB\n"
      "  # Without this a power failure can lose acknowledged writes. It needs nats-server 2.10.\n"
      "  {}sync_interval: always\n}}\n",
      quoted(folder + "nats"), quoted(node.leaf ? node.name : kCoreDomain), plan.can_sync ? "" : "# ");
  if (node.leaf) {
    return text + fmt::format("\nleafnodes {{\n  remotes: [{{\n    urls: {}\n{}  }}]\n}}\n",
                              core_urls(plan, login, &NodePlan::leaf_port), tls("    ", false));
  }
  if (std::ranges::count(plan.nodes, false, &NodePlan::leaf) > 1) {
    text += fmt::format(
        "\ncluster {{\n  name: weir\n  listen: {}\n  advertise: \"{}:{}\"\n  {}{}  routes: {}\n}}\n",
        listen_address(node, node.route_port), node.host, node.route_port, authorization, tls("  ", true),
        core_urls(plan, login, &NodePlan::route_port));
  }
  if (plan.takes_leaves) {
    text += fmt::format("\nleafnodes {{\n  listen: {}\n  no_advertise: true\n  {}{}}}\n",
                        listen_address(node, node.leaf_port), authorization, tls("  ", true));
  }
  return text;
}

std::string cluster_table(const ClusterPlan& plan, const NodePlan& node) {
  const std::string_view scheme = plan.tls ? "tls://" : "nats://";
  std::string text = fmt::format("[cluster]\nnode = \"{}\"\n{}nats = \"{}{}:{}\"\n", node.name,
                                 node.leaf ? "leaf = true\n" : "", scheme,
                                 node.loopback ? node.host : "127.0.0.1", node.client_port);
  if (!node.loopback) text += fmt::format("advertise = \"{}{}:{}\"\n", scheme, node.host, node.client_port);
  text += fmt::format("core = {}\nuser = \"weir\"\npassword = {}\n",
                      core_urls(plan, scheme, &NodePlan::client_port), quoted(plan.password));
  if (plan.tls) text += "ca = \"ca.pem\"\ncert = \"cert.pem\"\nkey = \"key.pem\"\n";
  return text;
}

}  // namespace weir::mesh
