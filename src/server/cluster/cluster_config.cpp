#include "server/cluster/cluster_config.h"

#include "base/file.h"
#include "base/text.h"
#include "mesh/setup/node_files.h"
#include "net/tls_context.h"
#include "net/url.h"
#include "server/config_table.h"

namespace weir::server {
namespace {

// Credentials are moved out of it, since URLs are logged and shown to other nodes.
Result<std::string> parse_nats_url(std::string_view text, mesh::Credentials& credentials) {
  std::string scheme = "nats";
  if (const std::size_t end = text.find("://"); end != std::string_view::npos) {
    scheme = to_lower(text.substr(0, end));
    text.remove_prefix(end + 3);
  }
  if (const std::size_t at = text.rfind('@'); at != std::string_view::npos) {
    const std::string_view given = text.substr(0, at);
    const std::size_t colon = given.find(':');
    (colon == std::string_view::npos ? credentials.token : credentials.user) =
        net::percent_decode(given.substr(0, colon));
    if (colon != std::string_view::npos) credentials.password = net::percent_decode(given.substr(colon + 1));
    text.remove_prefix(at + 1);
  }
  if (text.ends_with('/')) text.remove_suffix(1);
  const Result<net::Address> address = net::parse_address(text, mesh::kDefaultNatsPort);
  if (!address || (scheme != "nats" && scheme != "tls"))
    return fail("expected nats://host[:port] or tls://host[:port]");
  return scheme + "://" + address->text();
}

void read_credentials(ConfigTable& table, mesh::Credentials& credentials) {
  constexpr std::size_t kMaxBytes = 64 << 10;
  table.text("user", credentials.user);
  table.text("password", credentials.password);
  table.text("token", credentials.token);
  std::string password_file;
  table.path("password_file", password_file);
  if (!password_file.empty()) {
    if (table.has("password")) table.refuse("password", "give 'password' or 'password_file', not both");
    const Result<std::string> password = read_file(password_file, kMaxBytes);
    if (table.accept("password_file", password)) credentials.password = trim(*password);
  }
  if (credentials.user.empty() && !credentials.password.empty()) table.require("user");
  if (!credentials.user.empty() && !credentials.token.empty())
    table.refuse("token", "give 'user' or 'token', not both");
  table.path("credentials", credentials.file);
  if (!credentials.file.empty()) table.accept("credentials", read_file(credentials.file, kMaxBytes));

  table.path("ca", credentials.ca);
  table.path("cert", credentials.cert);
  table.path("key", credentials.key);
  if (table.has("cert")) table.require("key");
  if (table.has("key")) table.require("cert");
  if (table.has("ca") || table.has("cert"))
    table.accept(table.has("cert") ? "cert" : "ca",
                 net::load_tls_context({credentials.cert, credentials.key, credentials.ca}));
}

}  // namespace

void read_cluster(ConfigTable& table, mesh::Settings& settings) {
  const auto parse_url = [&](const std::string& text) { return parse_nats_url(text, settings.credentials); };
  table.require("node");
  table.text("node", settings.node);
  table.flag("leaf", settings.leaf);
  table.accept("node", mesh::check_node_name(settings.node, settings.leaf));
  table.parsed("nats", settings.nats, parse_url);
  table.parsed("advertise", settings.advertise, parse_url);
  table.texts("core", settings.core);
  for (std::string& url : settings.core) {
    if (const Result<std::string> parsed = parse_url(url); table.accept("core", parsed)) url = *parsed;
  }
  if (settings.leaf && settings.core.empty())
    table.refuse("core", "a leaf needs the URLs of the core's servers in 'core'");
  read_credentials(table, settings.credentials);
}

}  // namespace weir::server
