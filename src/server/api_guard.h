#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "net/http_server.h"

namespace weir::server {

// Where in the data folder commands find the token, and the URL of the running server.
inline constexpr std::string_view kTokenFile = "token";
inline constexpr std::string_view kApiUrlFile = "api-url";

// Makes the token, readable by its owner alone, if the folder has none yet.
Result<std::string> load_or_make_token(const std::string& data_folder);

// Notes where the API listens, so that `--data` is all that a command needs. Returns the URL.
Result<std::string> announce_api(const std::string& data_folder, const net::Address& address, bool tls);

// Decides which HTTP requests are served. Each check returns the refusal to send, if there is one.
class ApiGuard {
 public:
  // `hosts` are the names that the server goes by, beside localhost and any IP address.
  ApiGuard(std::string token, std::vector<std::string> hosts)
      : token_(std::move(token)), hosts_(std::move(hosts)) {}

  // /healthz is open, /metrics is open on loopback, and all else needs the token.
  std::optional<net::HttpResponse> refusal(const net::HttpRequest& request) const;

  // Only Host and Origin, which stop another site's page from using a browser to reach the server.
  std::optional<net::HttpResponse> cross_site_refusal(const net::HttpRequest& request) const;

 private:
  bool has_token(const net::HttpRequest& request) const;

  std::string token_;
  std::vector<std::string> hosts_;
};

}  // namespace weir::server
