#pragma once

#include <atomic>

#include "mesh/exchange/parcel.h"
#include "mesh/network.h"
#include "mesh/worker.h"

namespace weir::mesh {

// Brings other nodes' messages into the broker. QoS 0 comes as signals. The rest is added to a log at this
// node's site, and leaves it only when it is on this node's disk, together with how far the log has been
// read.
class Inbox {
 public:
  static LogAddress log_of(const Member& node) { return {"inbox." + node.name, node.site}; }
  static std::string loose_subject(const Member& node) { return "inbox." + node.name + ".loose"; }
  // Its signals carry the sequence of a record that has been added.
  static std::string bell_subject(const Member& node) { return "inbox." + node.name + ".bell"; }

  Inbox(Network& network, broker::LocalBroker& broker);
  Result<> start();

  bool is_open() const { return open_; }
  std::uint64_t received_from(const std::string& node) const;

 private:
  void on_loose(std::string_view encoded);
  void on_bell(std::string_view bytes);
  Micros step();
  Result<> check_log();
  Result<bool> read_more();
  void take(const Record& record);
  void deliver(std::string_view sender, std::string_view parcel, broker::Commit commit, Seen* seen);

  Network& network_;
  broker::LocalBroker& broker_;
  std::unique_ptr<Log> log_;
  std::atomic<bool> open_ = false;
  std::atomic<std::uint64_t> rung_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string, std::uint64_t, std::less<>> received_;
  Assembly loose_assembly_;

  // For step().
  Assembly assembly_;
  std::map<std::string, Seen> seen_;
  std::uint64_t cursor_ = 0;
  std::uint64_t purged_below_ = 0;
  std::size_t unpurged_bytes_ = 0;
  Instant next_check_ = 0;
  Instant next_poll_ = 0;
  Instant next_purge_ = 0;
  Micros pause_ = 0;

  Worker worker_;
  std::unique_ptr<Listening> loose_, bell_;
};

}  // namespace weir::mesh
