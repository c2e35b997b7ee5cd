#include <memory>

#include "cli/api_client.h"
#include "net/url.h"

namespace weir::cli {
namespace {

struct DisconnectOptions {
  std::string client_id;
  bool delete_session = false;
  ApiOptions api;
};

Result<> disconnect(const ApiClient& client, const DisconnectOptions& options) {
  const std::string path = options.delete_session ? "/api/v1/sessions/" : "/api/v1/clients/";
  const ApiResponse response =
      WEIR_TRY(client.request("DELETE", path + net::percent_encode(options.client_id)));
  if (!response.ok()) return Failure(response.error());
  return {};
}

}  // namespace

Command disconnect_command() {
  const auto options = std::make_shared<DisconnectOptions>();
  std::vector<Option> flags = {{"client", &options->client_id, "Its client identifier", true},
                               {"--delete-session", &options->delete_session,
                                "Also delete its subscriptions and queue, connected or not"}};
  options->api.add_to(flags);
  return {"disconnect", "Disconnect a client, or delete its session",
          "weir disconnect old-gateway --delete-session", std::move(flags), [options] {
            return with_api(options->api,
                            [&](const ApiClient& client) { return disconnect(client, *options); });
          }};
}

}  // namespace weir::cli
