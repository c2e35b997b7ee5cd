#include <memory>

#include "cli/api_client.h"
#include "server/console/console_service.h"

namespace weir::cli {
namespace {

Result<> print_console_url(const ApiClient& client) {
  const ApiResponse response = WEIR_TRY(client.request("GET", "/api/v1/overview"));
  if (!response.ok()) return Failure(response.error());
  fmt::print("{}\n", server::console_url(client.url(), client.token()));
  return {};
}

}  // namespace

Command console_command() {
  const auto options = std::make_shared<ApiOptions>();
  std::vector<Option> flags;
  options->add_to(flags);
  return {"console", "Print an address that opens a running server's console, signed in",
          "weir console --data /var/lib/weir", std::move(flags),
          [options] { return with_api(*options, print_console_url); }};
}

}  // namespace weir::cli
