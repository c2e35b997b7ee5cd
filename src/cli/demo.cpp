#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "base/file.h"
#include "cli/demo/plant.h"
#include "cli/sql_input.h"
#include "server/assembly.h"

namespace weir::cli {
namespace {

struct DemoOptions {
  server::ServerOptions server{.data_folder = ""};
  std::string duration;
};

// A broker that is installed already often has the usual ports.
Result<std::unique_ptr<server::Server>> start(server::ServerOptions options, const dataflow::Script& rules) {
  const auto attempt = [&] {
    return server::load_setup(options).and_then(
        [&](server::Setup setup) { return server::start_server(std::move(setup), {&rules, 1}); });
  };
  if (auto server = attempt(); server || (!options.mqtt_address.empty() && !options.http_address.empty()))
    return server;
  for (std::string* address : {&options.mqtt_address, &options.http_address}) {
    if (address->empty()) *address = "127.0.0.1:0";
  }
  return attempt();
}

void introduce(const server::Server& server, const std::string& folder) {
  const net::Address mqtt = server.mqtt_address();
  fmt::print(stderr,
             "\nA simulated plant publishes on plant/#, and these rules run on it:\n\n{}\n"
             "Their results follow. From another terminal, try:\n\n"
             "  mosquitto_sub -h {} -p {} -t 'results/#' -v\n"
             "  weir sql --data {} \"SELECT device, temp FROM readings WHERE temp > 70\"\n"
             "  weir status --data {} too_hot\n\nCtrl-C stops the demo.\n\n",
             Plant::kRules, mqtt.host, mqtt.port, folder, folder);
}

Result<> run_plant(server::Server& server, Instant end) {
  broker::LocalBroker& broker = server.broker();
  const std::unique_ptr<broker::Consumer> results =
      WEIR_TRY(broker.open_consumer({.name = "demo", .ready = [] {}}));
  WEIR_TRY(results->set_filters(std::vector<std::string>{"results/#"}));
  sigset_t stop;
  sigemptyset(&stop);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&stop, signal);
  const timespec period{0, Plant::kPeriod * 1000};
  Plant plant;
  std::vector<broker::Delivery> batch;
  do {
    const std::vector<Plant::Reading> readings = plant.step(wall_now());
    broker::Commit commit;
    for (const Plant::Reading& reading : readings)
      commit.messages.push_back({reading.topic, reading.payload});
    WEIR_TRY(broker.commit(std::move(commit)));
    while (results->take(batch, 64)) {
      for (const broker::Delivery& each : batch)
        fmt::print("{} {}\n", each.message->topic, each.message->payload);
    }
    if (std::fflush(stdout) != 0) break;
  } while (sigtimedwait(&stop, nullptr, &period) < 0 && monotonic_now() < end);
  return {};
}

Result<> run_in(const DemoOptions& options, Instant end) {
  const dataflow::Script rules = WEIR_TRY(dataflow::Script::parse(std::string(Plant::kRules), "the demo"));
  server::prepare_process();
  const std::unique_ptr<server::Server> server = WEIR_TRY(start(options.server, rules));
  introduce(*server, options.server.data_folder);
  return run_plant(*server, end);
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
       {"--http", &options->server.http_address, "Where to serve the API (127.0.0.1:9883, or a free port)"},
       {"--data", &options->server.data_folder, "The data folder (a temporary one)"},
       {"--for", &options->duration, "Stop after this long"}},
      [options] { return demo(*options); }};
}

}  // namespace weir::cli
