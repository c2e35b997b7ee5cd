#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "broker/local.h"
#include "connectors/parcel.h"
#include "connectors/sink_options.h"

namespace weir {
class MetricsWriter;
}

namespace weir::connectors {

// Rows for sinks other than topics, gathered by one thread for one commit.
class OutboxBatch {
 public:
  // `target` is the path or URL with its columns filled in. `row` is the bytes to append, with their
  // newline, or the body to post. A rule keeps the same options for the length of a batch.
  void add(std::string_view rule, const SinkOptions& options, std::string_view target, std::string_view row);
  bool empty() const { return parcels_.empty(); }

 private:
  friend class Outbox;
  std::vector<Parcel> parcels_;
  std::map<std::string, std::size_t, std::less<>> growing_;  // The last parcel of each rule and target.
  std::string key_;                                          // Reused for each look-up in it.
};

struct OutboxSettings {
  std::uint64_t queue_bytes = std::uint64_t{64} << 20;  // For each rule.
  Secrets secrets;
  Micros first_retry = 500 * kMillisecond;  // Doubles with each failure in a row.
  Micros longest_retry = 30 * kSecond;
};

// Keeps rows in the store until its own threads have delivered them, in order for each rule and target: to
// a file exactly once, and to a URL at least once. Any thread may call it; only open() and the destructor
// wait for the disk.
class Outbox {
 public:
  // Undoes what a crash left half written, and carries on with what is queued.
  static Result<std::unique_ptr<Outbox>> open(broker::LocalBroker& broker, const OutboxSettings& settings);
  // Writes out what files can take; requests wait for the next start. Must come before the broker's end.
  ~Outbox();

  // Each adds to `commit` and takes effect only once that is durable. They chain onto its on_durable, so set
  // your own first.
  void add_to(broker::Commit& commit, OutboxBatch batch);
  void drop_rule(broker::Commit& commit, const std::string& rule);

  // For CREATE RULE: whether the options can work, with the secrets that there are now.
  Result<> check(const SinkOptions& options) const;
  void set_secrets(const Secrets& secrets);

  SinkStatus status(const std::string& rule) const;
  void write_metrics(MetricsWriter& out) const;

 private:
  Outbox(broker::LocalBroker& broker, const OutboxSettings& settings);
  Result<> recover();

  broker::LocalBroker& broker_;
  const std::string run_id_;
  std::atomic<std::uint64_t> next_id_ = 1;
  // One of each for each kind of sink. Queues are shared with commits on their way to the disk, which may
  // outlast this.
  std::array<std::shared_ptr<SinkQueue>, std::variant_size_v<SinkOptions>> queues_;
  std::array<std::unique_ptr<SinkWorker>, std::variant_size_v<SinkOptions>> workers_;
};

}  // namespace weir::connectors
