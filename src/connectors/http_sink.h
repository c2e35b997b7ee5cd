#pragma once

#include <utility>

#include "connectors/sink_kind.h"

namespace weir::connectors {

struct HttpSinkOptions {
  static constexpr std::string_view kName = "http";
  static constexpr SinkPace kPace{.cap_only_when_failing = false, .jobs_per_group = 8, .job_bytes = 0};

  // In a value, {secret:NAME} stands for that entry of [secrets], which is looked up for each request.
  std::vector<std::pair<std::string, std::string>> headers;
  std::string content_type = "application/json";
  Micros timeout = 30 * kSecond;

  static Result<HttpSinkOptions> read(const plan::Sink& sink);
  static HttpSinkOptions load(ByteReader& in);
  void save(ByteWriter& out) const;
  std::string frame(std::string_view csv_header, std::string_view row) const {
    return std::string(csv_header).append(row);
  }
  std::size_t parcel_bytes() const { return 0; }
  static std::string stored_target(std::string_view url) { return std::string(url); }
  // A host gets a few requests at a time from each rule.
  static std::string group_of(std::string_view rule, std::string_view url);
  static std::unique_ptr<SinkWorker> make_worker(broker::LocalBroker& broker, SinkQueue& queue);
};

// The "Name: value" lines to send. Fails on a bad name or value, or an unknown secret, and quotes no secret.
Result<std::vector<std::string>> header_lines(const HttpSinkOptions& options, const Secrets& secrets);

}  // namespace weir::connectors
