#include <unistd.h>

#include <memory>

#include "base/file.h"
#include "cli/api_client.h"
#include "data/encoding.h"
#include "net/url.h"

namespace weir::cli {

Command cluster_up_command();
Command cluster_init_command();
Command cluster_status_command();

namespace {

struct NamedOptions {
  std::string name;
  bool raw = false;
  ApiOptions api;
};

Result<> get(const ApiClient& client, const NamedOptions& options) {
  const ApiResponse response =
      WEIR_TRY(client.request("GET", "/api/v1/cluster/objects?name=" + net::percent_encode(options.name) +
                                         (options.raw ? "&raw=1" : "")));
  if (!response.ok()) return Failure(response.error());
  std::string text = response.body;
  if (isatty(STDOUT_FILENO) != 0) {
    text.clear();
    for (std::string_view rest = response.body; !rest.empty(); text += '\n') {
      const std::size_t end = std::min(rest.find('\n'), rest.size());
      append_printable(text, rest.substr(0, end));
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
  }
  if (!write_all(STDOUT_FILENO, text)) return fail_on_file("write", "standard output");
  return {};
}

Result<> forget(const ApiClient& client, const NamedOptions& options) {
  const ApiResponse response =
      WEIR_TRY(client.request("DELETE", "/api/v1/cluster/nodes/" + net::percent_encode(options.name)));
  if (!response.ok()) return Failure(response.error());
  fmt::print("Forgot node {}\n", options.name);
  return {};
}

Command with_options(Command command, const std::shared_ptr<NamedOptions>& options,
                     Result<> (*work)(const ApiClient&, const NamedOptions&)) {
  options->api.add_to(command.options);
  command.run = [options, work] {
    return with_api(options->api, [&](const ApiClient& client) { return work(client, *options); });
  };
  return command;
}

}  // namespace

Command cluster_command() {
  const auto options = std::make_shared<NamedOptions>();
  Command cluster{"cluster", "Set up, try and inspect several machines that act as one",
                  "weir cluster up 3 --dir trial"};
  cluster.subcommands = {cluster_up_command(), cluster_init_command(), cluster_status_command(),
                         with_options({"get",
                                       "Fetch an object by its name, or list the names that begin so",
                                       "weir cluster get /weir/",
                                       {{"name", &options->name, "The object's name", true},
                                        {"--raw", &options->raw, "Print the bytes as they are stored"}}},
                                      options, get),
                         with_options({"forget",
                                       "Remove a node that is gone for good, and drop what waits for it",
                                       "weir cluster forget mill",
                                       {{"node", &options->name, "The node's name", true}}},
                                      options, forget)};
  return cluster;
}

}  // namespace weir::cli
