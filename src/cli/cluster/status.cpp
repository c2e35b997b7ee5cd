#include <memory>

#include "cli/report.h"

namespace weir::cli {
namespace {

struct StatusOptions {
  bool json = false;
  ApiOptions api;
};

void print_cluster(Report& report, Value status) {
  if (!report.get(status, "clustered").is_true())
    return fmt::print("This server is a single node: its configuration has no [cluster].\n");
  fmt::print("This is node {}, {}\n", report.text(status, "node"),
             report.get(status, "connected").is_true() ? "connected to " + report.text(status, "nats")
                                                       : "which is working on its own");
  if (const std::string error = report.text(status, "error"); !error.empty()) fmt::print("  {}\n", error);
  fmt::print("\n");
  report.table("Nodes", report.get(status, "nodes"),
               {"name", "role", "state", "nats", "sent", "received", "queued", "dropped"});
  report.table("Distances from here", report.get(status, "nodes"),
               {"name", "round_trip_ms", "predicted_ms", "load", "height", "coordinates"});
  if (report.text(status, "rule_backlog") != "0")
    fmt::print("\n{} messages for rules wait here for NATS\n", report.text(status, "rule_backlog"));
  report.table(
      "Operators", report.get(status, "operators"),
      {"rule", "id", "node", "state", "rows_out", "backlog", "predicted_usage", "measured_usage", "why"});
  report.table("Flows", report.get(status, "flows"),
               {"rule", "objects", "from", "to", "bytes_per_second", "backlog"});
}

}  // namespace

Command cluster_status_command() {
  const auto options = std::make_shared<StatusOptions>();
  std::vector<Option> flags = {{"--json", &options->json, "Print JSON"}};
  options->api.add_to(flags);
  return {"status", "Show the nodes, where operators run, and what waits",
          "weir cluster status --data trial/n1/data", std::move(flags), [options] {
            return with_api(options->api, [&](const ApiClient& client) -> Result<> {
              Report report;
              const Value status = WEIR_TRY(report.fetch(client, "cluster"));
              options->json ? fmt::print("{}\n", status.as_text()) : print_cluster(report, status);
              return {};
            });
          }};
}

}  // namespace weir::cli
