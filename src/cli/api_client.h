#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "cli/command.h"

namespace weir::cli {

// How a command finds a running server. Empty fields were not given.
struct ApiOptions {
  std::string server;
  std::string data;
  std::string ca_file;

  // Adds --server, --data and --cafile, which point into this object.
  void add_to(std::vector<Option>& options);
};

struct ApiResponse {
  int status = 0;
  std::string body;

  bool ok() const { return status / 100 == 2; }
  // What the server said was wrong.
  Error error() const;
};

// A stream that fails after it has begun ends with such a line.
bool is_error_line(std::string_view line);

// Failing to reach the server, or having the token refused, is an Error; any other status is a response.
class ApiClient {
 public:
  struct Stream {
    // Gets each line of a 2xx response, without its newline. Returning false ends the request.
    std::function<bool(std::string_view line)> on_line;
    // Optional. Called after each burst of lines and about once a second; returning false ends the request.
    std::function<bool()> on_pause;
    // In place of on_line, for a response that is not text.
    std::function<bool(std::string_view bytes)> on_bytes;
  };

  // The token comes from --data, else WEIR_TOKEN, else ./weir-data. The URL comes from --server, else the
  // data folder, else it is the default.
  static Result<ApiClient> open(const ApiOptions& options);

  // `target` is a path and query, already percent-encoded (net/url.h).
  Result<ApiResponse> request(const std::string& method, const std::string& target,
                              std::string_view body = {}) const;
  // The response has a body only if it is not ok().
  Result<ApiResponse> stream(const std::string& method, const std::string& target, std::string_view body,
                             const Stream& stream) const;

  const std::string& url() const { return url_; }
  const std::string& token() const { return token_; }

 private:
  std::string url_;
  std::string token_;
  std::string token_source_;
  std::string ca_file_;
};

// Runs a command's work, and reports its failure.
ExitStatus with_api(const ApiOptions& options, const std::function<Result<>(const ApiClient&)>& work);

}  // namespace weir::cli
