#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace weir::connectors {

// Zero turns a limit off.
struct FileSinkOptions {
  std::string header;  // Written at the top of each new file, as it is: include the newline.
  std::uint64_t rotate_size = 0;
  Micros rotate_every = 0;       // Periods are aligned to the epoch.
  std::uint64_t keep_files = 0;  // Of the rotated ones.
  Micros keep_for = 0;
};

struct HttpSinkOptions {
  // In a value, {secret:NAME} stands for that entry of [secrets], which is looked up for each request.
  std::vector<std::pair<std::string, std::string>> headers;
  std::string content_type = "application/json";
  Micros timeout = 30 * kSecond;
};

using SinkOptions = std::variant<FileSinkOptions, HttpSinkOptions>;
using Secrets = std::map<std::string, std::string>;

// Counts are of rows, and since the server started, but for what is queued.
struct SinkStatus {
  std::uint64_t queued = 0;
  std::uint64_t queued_bytes = 0;
  std::uint64_t delivered = 0;
  std::uint64_t refused = 0;  // Given up on, because trying again could not help.
  std::uint64_t dropped = 0;  // Pushed out of a full queue.
  std::uint64_t failed_attempts = 0;
  std::string last_error;
};

// The "Name: value" lines to send. Fails on a bad name or value, or an unknown secret, and quotes no secret.
Result<std::vector<std::string>> header_lines(const HttpSinkOptions& options, const Secrets& secrets);

}  // namespace weir::connectors
