#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "base/file.h"
#include "cli/demo/clients.h"
#include "cli/sql_input.h"
#include "server/assembly.h"
#include "server/console/console_service.h"

namespace weir::cli {
namespace {

struct DemoOptions {
  server::ServerOptions server{.data_folder = ""};
  std::string duration;
};

// A broker that is installed already often has the usual ports.
Result<std::unique_ptr<server::Server>> start(server::ServerOptions options, const dataflow::Script& rules) {
  const auto attempt = [&] {
    return server::load_setup(options).and_then([&](server::Setup setup) {
      setup.broker.channels = {{"trips", {std::string(Plant::kTrips)}, Plant::kTripDeadline}};
      return server::start_server(std::move(setup), {&rules, 1});
    });
  };
  if (auto server = attempt(); server || (!options.mqtt_address.empty() && !options.http_address.empty()))
    return server;
  for (std::string* address : {&options.mqtt_address, &options.http_address}) {
    if (address->empty()) *address = "127.0.0.1:0";
  }
  return attempt();
}

std::string quoted_for_shell(std::string_view word) {
  if (word.find_first_of(" \t\n!\"#$&'()*;<>?[\\]`{|}~") == std::string_view::npos) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

// What runs this program from any folder. A build that is not installed is not on the PATH.
std::string own_command() {
  const std::filesystem::path called = program_invocation_name;
  std::error_code ignored;
  return called.has_parent_path() ? std::filesystem::absolute(called, ignored).lexically_normal() : called;
}

void introduce(const server::Server& server, const std::string& folder) {
  const net::Address mqtt = server.mqtt_address();
  fmt::print(stderr,
             "\nA simulated plant publishes on plant/#, and these rules run on it:\n\n{0}\n"
             "Watch below, every half minute, for:\n\n"
             "  a held alarm       results/too_hot/oven, once it has been over 90 degrees for 2 s\n"
             "  a silent sensor    results/quiet/chiller, 3 s after its last reading\n"
             "  a content filter   plant/north/pump1, the one reading with {4}\n"
             "  an urgent channel  {5}, sent ahead of all else with a deadline of {6}\n\n"
             "From another terminal, try:\n\n"
             "  mosquitto_sub -h {1} -p {2} -t 'results/#' -v\n"
             "  {8} sub -h {1} -p {2} -t '$where/temp > 90/plant/#' -v\n"
             "  {8} sql --data {3} \"SELECT device, temp FROM readings WHERE temp > 70\"\n"
             "  {8} status --data {3} too_hot\n\n"
             "Open the console: {7}\n\nCtrl-C stops the demo.\n\n",
             Plant::kRules, mqtt.host, mqtt.port, quoted_for_shell(folder), Plant::kShaking, Plant::kTrips,
             format_duration(Plant::kTripDeadline), server::console_url(server.http_url(), server.token()),
             quoted_for_shell(own_command()));
}

Result<> run_plant(DemoClients& clients, Instant end) {
  sigset_t stop;
  sigemptyset(&stop);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&stop, signal);
  const timespec period{0, Plant::kPeriod * 1000};
  Plant plant;
  do {
    WEIR_TRY(clients.exchange(plant.step(wall_now())));
    if (std::fflush(stdout) != 0) break;
  } while (sigtimedwait(&stop, nullptr, &period) < 0 && monotonic_now() < end);
  clients.close();
  return {};
}

Result<> run_in(const DemoOptions& options, Instant end) {
  const dataflow::Script rules = WEIR_TRY(dataflow::Script::parse(std::string(Plant::kRules), "the demo"));
  server::prepare_process();
  const std::unique_ptr<server::Server> server = WEIR_TRY(start(options.server, rules));
  DemoClients clients;
  WEIR_TRY(clients.connect(server->mqtt_address()));
  introduce(*server, options.server.data_folder);
  return run_plant(clients, end);
}

ExitStatus demo(DemoOptions options) {
  const std::optional<Micros> duration =
      options.duration.empty() ? kMaxDuration : parse_duration(options.duration);
  if (!duration) return report({"--for needs a duration such as 30s", {}, {}}, kBadUsage);
  std::string& folder = options.server.data_folder;
  const bool temporary = folder.empty();
  std::error_code ignored;
  if (temporary) {
    folder = std::filesystem::temp_directory_path(ignored) / "weir-demo-XXXXXX";
    if (!mkdtemp(folder.data())) return report(fail_on_file("create", folder).value(), kFailed);
  }
  const Result<> done = run_in(options, monotonic_now() + *duration);
  if (temporary) std::filesystem::remove_all(folder, ignored);
  return done ? kDone : report(done.error(), kFailed);
}

}  // namespace

Command demo_command() {
  const auto options = std::make_shared<DemoOptions>();
  return {
      "demo",
      "Run a server with a simulated plant and example rules",
      "weir demo",
      {{"--mqtt", &options->server.mqtt_address, "Where to listen for MQTT (127.0.0.1:1883, or a free port)"},
       {"--http", &options->server.http_address,
        "Where to serve the console (127.0.0.1:9883, or a free port)"},
       {"--data", &options->server.data_folder, "The data folder (a temporary one)"},
       {"--for", &options->duration, "Stop after this long"}},
      [options] { return demo(*options); }};
}

}  // namespace weir::cli
