#include <unistd.h>

#include <memory>

#include "base/log.h"
#include "cli/sql_input.h"
#include "server/assembly.h"
#include "server/console/console_service.h"
#include "server/rules/rule_service.h"

namespace weir::cli {
namespace {

// A log that is kept, such as the journal, has more readers than the data folder, so it gets no token.
void announce_console(const server::Server& server) {
  if (isatty(STDERR_FILENO) != 0) {
    log::info("the console is at {}", server::console_url(server.http_url(), server.token()));
  } else {
    log::info("the console is at {}; for an address that signs in, run: weir console --data {}",
              server.http_url(), server.setup().options.data_folder);
  }
}

ExitStatus serve(const server::ServerOptions& options) {
  Result<server::Setup> setup = server::load_setup(options);
  if (!setup) return report(setup.error(), kBadUsage);
  const auto rules = server::load_rule_files(options.rule_files);
  if (!rules) return report(rules.error(), kBadUsage);
  server::prepare_process();
  const auto server = server::start_server(std::move(*setup), *rules);
  if (!server) return report_sql(server.error());
  announce_console(**server);
  server::run_until_stopped(**server);
  return kDone;
}

}  // namespace

Command serve_command() {
  const auto options = std::make_shared<server::ServerOptions>();
  return {
      "serve",
      "Run the broker and the rules",
      "weir serve rules.sql -c weir.toml",
      {{"rules", &options->rule_files, "SQL files with streams and rules"},
       {"-c,--config", &options->config_file, "The configuration file"},
       {"--mqtt", &options->mqtt_address,
        "Where to listen for MQTT, in place of the file's listeners (127.0.0.1:1883)"},
       {"--http", &options->http_address, "Where to serve the console, the API and metrics (127.0.0.1:9883)"},
       {"--data", &options->data_folder, "The data folder (./weir-data)"},
       {"--threads", &options->threads, "Event loops (one for each core)"}},
      [options] { return serve(*options); }};
}

}  // namespace weir::cli
