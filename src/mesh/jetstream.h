#pragma once

#include <set>

#include "mesh/connection.h"

namespace weir::mesh {

struct StreamConfig {
  std::string name;
  std::string subjects;
  std::string description;
  std::int64_t max_bytes = -1;  // Past this it refuses.
  std::int64_t max_messages = -1;
  std::int64_t max_per_subject = -1;

  auto operator<=>(const StreamConfig&) const = default;
};

struct StreamInfo {
  std::string description;
  std::uint64_t last_sequence = 0;
};

struct Stored {
  std::string subject;
  std::string bytes;
  std::uint64_t sequence = 0;
};

// The part of JetStream's JSON API that Weir uses, at one site. Any thread may call it, and each call waits.
class JetStream {
 public:
  struct Published {
    enum class Outcome : std::uint8_t { kStored, kUnexpected, kFull };
    Outcome outcome;
    std::uint64_t sequence = 0;
  };

  // `servers` is how many the site has, or 0 if that is not known.
  JetStream(Connection& connection, const Site& site, std::size_t servers);

  Connection& connection() { return connection_; }

  // Makes the stream unless it exists, with three replicas or as many as can be had just now.
  Result<StreamInfo> ensure(const StreamConfig& config);
  // Tries to give their third replica to the streams that ensure() found without one.
  void add_missing_replicas();
  Result<std::optional<StreamInfo>> info(const std::string& stream);
  Result<std::vector<std::string>> stream_names();
  // As Log::purge_below.
  Result<std::uint64_t> purge_below(const std::string& stream, std::uint64_t sequence);
  Result<> erase(const std::string& stream);

  // After an error it may have been stored all the same.
  Result<Published> publish(const std::string& subject, std::string_view bytes,
                            const Connection::Headers& headers = {});
  static Result<Published> read_acknowledgement(const Reply& reply);
  static Micros time_to_send(std::size_t bytes);

  // These three ask the leader. A stream that does not exist holds nothing.
  Result<std::optional<Stored>> at(const std::string& stream, std::uint64_t sequence);
  Result<std::optional<Stored>> last(const std::string& stream, const std::string& filter);
  Result<std::optional<Stored>> next_at_leader(const std::string& stream, std::uint64_t sequence,
                                               const std::string& filter);
  // Asks the nearest replica.
  Connection::Pending ask_next(const std::string& stream, std::uint64_t sequence, const std::string& filter);
  // Takes the same arguments, to ask the leader if no replica listens.
  Result<std::optional<Stored>> await_next(Connection::Pending& asked, const std::string& stream,
                                           std::uint64_t sequence, const std::string& filter);

 private:
  class Answer;

  Result<Answer> call(const std::string& operation, std::string_view request, Micros timeout);
  Result<std::optional<Stored>> get(const std::string& stream, std::string_view request);
  bool comes_after_all(const Connection::Pending& asked);
  Result<> delete_each(const std::string& stream, std::uint64_t from, std::uint64_t to);
  Result<StreamInfo> create(const StreamConfig& config);
  Result<StreamInfo> accept(const StreamConfig& config, const Answer& answer);

  Connection& connection_;
  std::string api_;
  const bool is_core_;
  std::atomic<Instant> replica_lost_at_ = kLongAgo;
  std::atomic<int> replicas_;
  std::mutex mutex_;
  std::set<StreamConfig> short_of_replicas_;
};

}  // namespace weir::mesh
