#include <csignal>
#include <filesystem>

#include "access/secret.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/api_client.h"
#include "cli/interrupt.h"
#include "cli/row_printer.h"
#include "data/convert.h"
#include "data/json.h"
#include "fabric/control/controller_server.h"
#include "server/api_guard.h"
#include "server/config.h"
#include "server/fabric_config.h"

namespace weir::cli {
namespace {

constexpr const char* kDefaultFolder = "weir-fabric";
constexpr const char* kStatusPath = "/status";

struct FabricOptions {
  std::string config_file;
  std::string listen;
  std::string http = "127.0.0.1:9884";
  std::string data = kDefaultFolder;
};

struct ControllerSetup {
  fabric::Settings settings;
  std::string key;
  net::TlsContext tls;
  net::Address http;
};

Result<ControllerSetup> load_setup(const FabricOptions& options) {
  ControllerSetup setup;
  fabric::Settings& settings = setup.settings;
  if (!options.config_file.empty()) settings = WEIR_TRY(server::load_config(options.config_file)).fabric;
  if (!options.listen.empty()) settings.listen = WEIR_TRY(net::parse_listen_address(options.listen));
  WEIR_TRY(server::check_controller_exposure(settings));
  if (!settings.tls.cert.empty()) setup.tls = WEIR_TRY(net::load_tls_context(settings.tls));
  setup.http = WEIR_TRY(net::parse_listen_address(options.http));
  if (!net::is_loopback(setup.http.host)) return fail("--http must be an address on loopback");
  if (file_exists(options.data + "/weir.db"))
    return fail("'{}' is a server's data folder; the controller needs one of its own", options.data);
  if (settings.key_file.empty())
    log::warning("there is no key_file under [fabric], so no node can subscribe");
  setup.key =
      settings.key_file.empty() ? access::random_hex(32) : WEIR_TRY(fabric::load_key(settings.key_file));
  return setup;
}

Result<> control(const ControllerSetup& setup, const std::string& folder) {
  std::error_code failure;
  if (std::filesystem::create_directories(folder, failure); failure)
    return fail("cannot make '{}': {}", folder, failure.message());
  const server::ApiGuard guard(WEIR_TRY(server::load_or_make_token(folder)), {});
  catch_interrupts();
  std::signal(SIGHUP, SIG_IGN);
  const auto controller = WEIR_TRY(fabric::ControllerServer::open(setup.settings, setup.key, setup.tls));
  const auto answer = [&](const net::HttpRequest& request, const std::shared_ptr<net::HttpReply>& reply) {
    if (const auto refusal = guard.refusal(request)) return reply->send(*refusal);
    if (request.path == "/healthz") return reply->send({.body = "ok\n"});
    if (request.path == kStatusPath)
      return reply->send({200, "application/json", controller->status() + "\n"});
    reply->send({.status = 404, .body = "there is nothing at this path\n"});
  };
  const auto http = WEIR_TRY(net::HttpServer::start({setup.http}, answer));
  const std::string url = WEIR_TRY(server::announce_api(folder, http->address(), false));
  log::info("ready, with OpenFlow on {}:{} and HTTP on {}", setup.tls ? "ssl" : "tcp",
            controller->address().text(), url);
  controller->run(interrupt_fd());
  return {};
}

ExitStatus run_controller(const FabricOptions& options) {
  const Result<ControllerSetup> setup = load_setup(options);
  if (!setup) return report(setup.error(), kBadUsage);
  const Result<> done = control(*setup, options.data);
  return done ? kDone : report(done.error(), kFailed);
}

Result<> print_for_people(std::string_view json) {
  Arena arena;
  const std::optional<Value> status = parse_json(json, arena);
  if (!status) return fail("the controller's answer is not JSON");
  const auto get = [&](const std::string& name) { return json_step(*status, {name}, arena); };
  const auto text = [&](const std::string& name) { return to_text(get(name), arena); };
  fmt::print("The fabric is {}, with {} flows.\n{} events sent, {} received", text("state"), text("flows"),
             text("sent"), text("received"));
  if (const Value rate = get("false_positive_rate"); rate.is_number())
    fmt::print("; the false-positive rate is {:.1f}%", 100 * rate.as_number());
  fmt::print(".\n");
  if (text("refused_datagrams") != "0")
    fmt::print("{} datagrams had another key or version.\n", text("refused_datagrams"));
  for (const char* title : {"Switches", "Links", "Hosts"}) {
    std::vector<JsonMember> rows;
    append_members(rows, get(to_lower(title)), arena);
    fmt::print("\n{}{}\n", title, rows.empty() ? ": none" : "");
    std::fflush(stdout);
    RowPrinter printer(format::RowStyle::Table);
    for (const JsonMember& row : rows) printer.add_object(row.value.as_text());
    WEIR_TRY(printer.flush());
  }
  return {};
}

struct FabricStatusOptions {
  ApiOptions api;
  bool json = false;
};

Result<> print_status(const ApiClient& client, bool json) {
  const ApiResponse response = WEIR_TRY(client.request("GET", kStatusPath));
  if (!response.ok()) return Failure(response.error());
  if (!json) return print_for_people(trim(response.body));
  fmt::print("{}", response.body);
  return {};
}

Command fabric_status_command() {
  const auto options = std::make_shared<FabricStatusOptions>();
  return {
      "status",
      "Show the switches, links, hosts, flows and false positives",
      "weir fabric status --json",
      {{"--json", &options->json, "Print one JSON object"},
       {"--data", &options->api.data, "The controller's data folder (./weir-fabric)"},
       {"--server", &options->api.server, "The controller's HTTP URL (default: what its data folder says)"}},
      [options] {
        ApiOptions& api = options->api;
        if (api.data.empty() && (api.server.empty() || std::getenv("WEIR_TOKEN") == nullptr))
          api.data = kDefaultFolder;
        return with_api(api, [&](const ApiClient& client) { return print_status(client, options->json); });
      }};
}

}  // namespace

Command fabric_command() {
  const auto options = std::make_shared<FabricOptions>();
  return {"fabric",
          "Run the OpenFlow controller that routes events by content",
          "weir fabric -c weir.toml",
          {{"-c,--config", &options->config_file, "A configuration file, for its [fabric] table"},
           {"--listen", &options->listen, "Where switches connect, in place of the file's (127.0.0.1:6653)"},
           {"--http", &options->http, "Where 'weir fabric status' asks, on loopback (127.0.0.1:9884)"},
           {"--data", &options->data, "A folder for that address and its token (./weir-fabric)"}},
          [options] { return run_controller(*options); },
          {fabric_status_command()}};
}

}  // namespace weir::cli
