#include "cli/api_client.h"

#include <curl/curl.h>

#include <cstdlib>

#include "base/file.h"
#include "base/text.h"
#include "data/json.h"
#include "net/curl.h"
#include "net/url.h"
#include "server/api_guard.h"

namespace weir::cli {
namespace {

struct Transfer {
  const ApiClient::Stream& stream;
  net::CurlHandle curl;
  std::string received;
  bool stopped = false;

  bool is_streaming() const { return stream.on_line && curl.status() / 100 == 2; }

  void receive(std::string_view bytes) {
    if (stream.on_bytes && curl.status() / 100 == 2) {
      stopped = !stream.on_bytes(bytes);
      return;
    }
    if (is_streaming()) {
      for (std::size_t end; !stopped && (end = bytes.find('\n')) != std::string_view::npos;) {
        stopped = !stream.on_line(received.append(bytes.substr(0, end)));
        received.clear();
        bytes.remove_prefix(end + 1);
      }
    }
    if (!stopped) received += bytes;
    pause();
  }

  void pause() { stopped = stopped || (stream.on_pause && !stream.on_pause()); }

  static std::size_t on_data(char* data, std::size_t, std::size_t size, void* self) {
    static_cast<Transfer*>(self)->receive({data, size});
    return static_cast<Transfer*>(self)->stopped ? 0 : size;
  }

  static int on_progress(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    static_cast<Transfer*>(self)->pause();
    return static_cast<Transfer*>(self)->stopped ? 1 : 0;
  }

  CURLcode perform() {
    curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, this);
    curl_easy_setopt(curl.get(), CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl.get(), CURLOPT_XFERINFODATA, this);
    curl_easy_setopt(curl.get(), CURLOPT_NOPROGRESS, 0L);
    const CURLcode code = curl_easy_perform(curl.get());
    if (code == CURLE_OK && is_streaming() && !received.empty()) receive("\n");
    return stopped ? CURLE_OK : code;
  }
};

Result<std::string> read_line_from(const std::string& path) {
  const std::string content = WEIR_TRY(read_file(path, 4096));
  return std::string(trim(content));
}

Failure fail_with_hint(std::string message, std::string hint) {
  return Failure(Error{std::move(message), std::nullopt, std::move(hint)});
}

}  // namespace

Error ApiResponse::error() const {
  Arena arena;
  const std::string_view text = trim(body), last_line = text.substr(text.rfind('\n') + 1);
  const Value message = json_step(parse_json(last_line, arena).value_or(Value()), {"error"}, arena);
  if (message.is(Type::Text)) return {std::string(message.as_text()), {}, {}};
  return {fmt::format("the server answered {}: {}", status, text), {}, {}};
}

bool is_error_line(std::string_view line) {
  return line.starts_with(R"({"error":")") && line.ends_with(R"(","failed":true})");
}

void ApiOptions::add_to(std::vector<Option>& options) {
  options.push_back(
      {"--server", &server, "The server's HTTP URL (default: where the data folder's server listens)"});
  options.push_back(
      {"--data", &data, "The server's data folder, for its token (default: WEIR_TOKEN, then ./weir-data)"});
  options.push_back({"--cafile", &ca_file, "Trust only this CA for TLS"});
}

Result<ApiClient> ApiClient::open(const ApiOptions& options) {
  ApiClient client;
  client.ca_file_ = options.ca_file;
  const std::string folder = options.data.empty() ? "weir-data" : options.data;
  const char* variable = std::getenv("WEIR_TOKEN");
  if (options.data.empty() && variable && *variable != '\0') {
    client.token_source_ = "WEIR_TOKEN";
    client.token_ = trim(variable);
  } else {
    client.token_source_ = fmt::format("{}/{}", folder, server::kTokenFile);
    const Result<std::string> token = read_line_from(client.token_source_);
    if (!token)
      return fail_with_hint(token.error().message,
                            "give the server's data folder with --data, or set WEIR_TOKEN");
    client.token_ = *token;
  }
  if (client.token_.find_first_of("\r\n") != std::string::npos) {
    return fail("the token in {} is more than one line", client.token_source_);
  }

  std::string& url = client.url_ = options.server;
  if (url.empty())
    url = read_line_from(fmt::format("{}/{}", folder, server::kApiUrlFile)).value_or("127.0.0.1:9883");
  if (url.find("://") == std::string::npos) url.insert(0, "http://");
  while (url.ends_with('/')) url.pop_back();
  const Result<net::Url> parsed = net::parse_url(url);
  if (!parsed || !parsed->is_http()) return fail("--server must be a URL such as http://127.0.0.1:9883");
  return client;
}

Result<ApiResponse> ApiClient::request(const std::string& method, const std::string& target,
                                       std::string_view body) const {
  return stream(method, target, body, {});
}

Result<ApiResponse> ApiClient::stream(const std::string& method, const std::string& target,
                                      std::string_view body, const Stream& stream) const {
  Transfer transfer{stream};
  net::CurlHandle& curl = transfer.curl;
  curl_easy_setopt(curl.get(), CURLOPT_URL, (url_ + target).c_str());
  curl_easy_setopt(curl.get(), CURLOPT_CUSTOMREQUEST, method.c_str());
  if (method == "POST" || !body.empty()) curl.set_post(body);
  curl.set_headers({"Authorization: Bearer " + token_, "Content-Type: text/plain; charset=utf-8"});
  curl.set_tls({.ca = ca_file_});

  const CURLcode code = transfer.perform();
  if (code != CURLE_OK && curl.status() != 0) return fail("the server at {} went away", url_);
  if (code != CURLE_OK) {
    return fail_with_hint(fmt::format("cannot reach the server at {}: {}", url_, curl.describe(code)),
                          "is weir serve running? --server gives its HTTP address");
  }
  if (curl.status() == 401) {
    return fail_with_hint(fmt::format("the server at {} refused the token from {}", url_, token_source_),
                          "give that server's data folder with --data, or set WEIR_TOKEN");
  }
  return ApiResponse{curl.status(), std::move(transfer.received)};
}

ExitStatus with_api(const ApiOptions& options, const std::function<Result<>(const ApiClient&)>& work) {
  const Result<ApiClient> client = ApiClient::open(options);
  if (!client) return report(client.error(), kBadUsage);
  const Result<> done = work(*client);
  return done ? kDone : report(done.error(), kFailed);
}

}  // namespace weir::cli
