#pragma once

#include <set>

#include "broker/local.h"
#include "mesh/jetstream.h"

namespace weir::mesh {

// Nodes whose numbers differ cannot be in one cluster.
inline constexpr std::uint64_t kProtocol = 1;

// Every node's entries. The core's stream holds the last of each, and the broker's store a copy. A writer
// announces what it has stored; whoever finds a gap in the sequence fetches it. The higher version wins.
class Entries {
 public:
  // `changed` is called with no lock held.
  Entries(std::string node, broker::LocalBroker& broker, std::function<void()> changed);

  Result<> load();
  void put(const std::string& key, std::string value);
  std::vector<Entry> list(std::string_view key_prefix) const;
  bool has_unsent() const;
  // False if some are still unsent at the deadline.
  bool await_sent(Instant deadline);

  static constexpr const char* kAnnouncements = "weir.stored";
  // These two return whether there is something to fetch.
  bool on_announcement(std::string_view bytes);
  bool on_sequence_heard(std::uint64_t stream, std::uint64_t sequence);
  // The stream's identity, and how far this node has followed it.
  std::pair<std::uint64_t, std::uint64_t> position() const;

  // The rest is for one thread. This finds or makes the stream, and returns the protocol that it is in.
  Result<std::uint64_t> attach(JetStream& core);
  // After an error, attach again.
  Result<> exchange(JetStream& core);

 private:
  using Key = std::pair<std::string, std::string>;  // The entry's key, then its writer.
  struct Versioned {
    std::uint64_t version = 0;
    std::string value;
  };

  static std::string encode(const Key& key, const Versioned& entry);
  // These five need the lock.
  bool merge(std::string_view bytes, bool fetched);
  void pass(std::uint64_t sequence);
  void save(std::vector<store::Change> changes);
  void save_position();
  void send_all_again();
  void renew_if_due();
  Result<> fetch(JetStream& core);
  Result<> send(JetStream& core);

  std::string node_;
  broker::LocalBroker& broker_;
  std::function<void()> changed_;

  mutable std::mutex mutex_;
  std::condition_variable sent_;
  std::map<Key, Versioned> entries_;
  std::set<std::string> unsent_;
  std::uint64_t stream_ = 0;
  bool other_stream_heard_ = false;
  std::uint64_t cursor_ = 0;  // All up to here have been seen.
  std::uint64_t newest_ = 0;  // That anybody has spoken of.
  std::uint64_t renewed_at_ = 0;
  std::set<std::uint64_t> ahead_;  // Seen, beyond a gap.
};

}  // namespace weir::mesh
