#include <memory>

#include "cli/api_client.h"
#include "net/url.h"
#include "offload/ebpf/hook.h"

namespace weir::cli {

Command offload_status_command();
Command offload_instance_command();
Command offload_p4_command();

namespace {

struct InterfaceOptions {
  std::string interface;
  ApiOptions api;
};

Result<ApiResponse> ask(const std::string& method, const InterfaceOptions& options) {
  return WEIR_TRY(ApiClient::open(options.api))
      .request(method, "/api/v1/offload/interfaces/" + net::percent_encode(options.interface));
}

Result<> attach(const InterfaceOptions& options) {
  const ApiResponse response = WEIR_TRY(ask("PUT", options));
  if (!response.ok()) return fail("rules stay in user space: {}", response.error().message);
  fmt::print(stderr, "attached to {}\n", options.interface);
  return {};
}

// With no server to ask, there may still be what a crash has left.
Result<> detach(const InterfaceOptions& options) {
  const Result<ApiResponse> response = ask("DELETE", options);
  if (response && !response->ok()) return Failure(response->error());
  const Result<bool> detached = response ? response->body.find("\"detached\"") != std::string::npos
                                         : offload::remove_leftover(options.interface);
  if (!detached) return Failure(Error{detached.error().message, {}, response.error().message});
  fmt::print(stderr, "{} {}\n", *detached ? "detached from" : "nothing is attached to", options.interface);
  return {};
}

Command interface_command(const std::string& name, std::string summary,
                          Result<> (*work)(const InterfaceOptions&)) {
  const auto options = std::make_shared<InterfaceOptions>();
  std::vector<Option> flags = {
      {"interface", &options->interface, "The network interface that datagrams arrive on", true}};
  options->api.add_to(flags);
  return {name, std::move(summary), fmt::format("weir offload {} eth0", name), std::move(flags),
          [options, work] {
            const Result<> done = work(*options);
            return done ? kDone : report(done.error(), kFailed);
          }};
}

}  // namespace

Command offload_command() {
  Command offload{"offload", "Run the first steps of udp() rules in the kernel or a switch",
                  "weir offload attach eth0"};
  offload.subcommands.push_back(
      interface_command("attach", "Have a running server handle datagrams in the kernel", attach));
  offload.subcommands.push_back(
      interface_command("detach", "Take the eBPF program off an interface, also after a crash", detach));
  offload.subcommands.push_back(offload_status_command());
  offload.subcommands.push_back(offload_instance_command());
  offload.subcommands.push_back(offload_p4_command());
  return offload;
}

}  // namespace weir::cli
