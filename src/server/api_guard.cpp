#include "server/api_guard.h"

#include <algorithm>

#include "access/secret.h"
#include "base/file.h"
#include "base/text.h"

namespace weir::server {
namespace {

constexpr std::size_t kMinTokenLength = 16;

// `message` is always a literal with nothing to escape.
net::HttpResponse refuse(int status, std::string_view message) {
  net::HttpResponse response{status, "application/json", fmt::format("{{\"error\":\"{}\"}}\n", message), {}};
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  return response;
}

}  // namespace

Result<std::string> load_or_make_token(const std::string& data_folder) {
  const std::string path = fmt::format("{}/{}", data_folder, kTokenFile);
  if (!file_exists(path)) WEIR_TRY(replace_file(path, access::random_hex(32) + "\n", 0600));
  const std::string content = WEIR_TRY(read_file(path));
  const std::string_view token = trim(content);
  if (token.size() < kMinTokenLength) {
    return fail("the token in '{}' is shorter than {} characters; delete the file to get a new one", path,
                kMinTokenLength);
  }
  return std::string(token);
}

Result<std::string> announce_api(const std::string& data_folder, const net::Address& address, bool tls) {
  net::Address reachable = address;
  if (address.host == "0.0.0.0") reachable.host = "127.0.0.1";
  if (address.host == "::") reachable.host = "::1";
  std::string url = fmt::format("{}://{}", tls ? "https" : "http", reachable.text());
  const std::string path = fmt::format("{}/{}", data_folder, kApiUrlFile);
  // Writing only a change lets a server start again on a full disk.
  if (read_file(path).value_or("") != url + "\n") WEIR_TRY(replace_file(path, url + "\n", 0600));
  return url;
}

std::optional<net::HttpResponse> ApiGuard::cross_site_refusal(const net::HttpRequest& request) const {
  const std::string host = to_lower(request.header("Host").value_or(""));
  const Result<net::Address> address = net::parse_address(host, 0);
  // DNS rebinding needs a name, so an IP address is always safe.
  const bool is_ours = address && (address->host == "localhost" || net::is_ip_address(address->host) ||
                                   std::ranges::count(hosts_, address->host) != 0);
  if (!is_ours) return refuse(403, "this Host is not listed in 'hosts' under [http]");

  if (const auto header = request.header("Origin")) {
    const std::string origin = to_lower(*header);
    if (origin != "http://" + host && origin != "https://" + host) {
      return refuse(403, "requests from another Origin are refused");
    }
  }
  return std::nullopt;
}

bool ApiGuard::has_token(const net::HttpRequest& request) const {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view header = request.header("Authorization").value_or("");
  return equals_ignoring_case(header.substr(0, kScheme.size()), kScheme) &&
         access::secrets_equal(trim(header.substr(kScheme.size())), token_);
}

std::optional<net::HttpResponse> ApiGuard::refusal(const net::HttpRequest& request) const {
  if (request.path == "/healthz") return std::nullopt;
  if (auto refused = cross_site_refusal(request)) return refused;
  if ((request.path == "/metrics" && request.from_loopback) || has_token(request)) return std::nullopt;
  return refuse(401, "send the token from the data folder as 'Authorization: Bearer TOKEN'");
}

}  // namespace weir::server
