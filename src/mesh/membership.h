#pragma once

#include "mesh/entries.h"
#include "mesh/liveness.h"

namespace weir::mesh {

// Who is in the cluster, from their "member" entries, and who is alive, from heartbeats.
class Membership {
 public:
  Membership(const Settings& settings, Entries& entries, std::function<void()> changed);

  // Writes this node's entry.
  void introduce(const std::string& store);
  const Member& self() const { return self_; }
  std::vector<Member> members() const;
  Result<> forget(const std::string& name);
  // A node that was forgotten while it was only paused or cut off joins again.
  void return_if_forgotten();
  bool in_touch() const;
  void on_sign();

  static constexpr const char* kHeartbeats = "weir.beat.*";
  void beat(Connection& core) const;
  // Returns whether entries have to be fetched.
  bool on_heartbeat(const Incoming& heartbeat);
  // Asks the NATS servers of silent nodes what has become of them.
  void probe_silent();

  // Answers probes, and namesakes.
  std::unique_ptr<Listening> answer_hellos(Connection& connection) const;
  bool has_heard_namesake() { return namesake_heard_.exchange(false); }
  // Whether another running node has this name, and if `only_older`, had it first.
  Result<bool> is_name_taken(Connection& core, bool only_older) const;

 private:
  void write_entry();
  std::string entry_of(const std::string& name) const;

  const Settings& settings_;
  Entries& entries_;
  std::function<void()> changed_;
  Member self_;
  Instant started_ = monotonic_now();
  std::string host_;
  std::atomic<bool> namesake_heard_ = false;

  mutable std::mutex mutex_;
  Liveness liveness_;
  std::map<std::string, Instant> next_probes_;  // Only for probe_silent().
};

}  // namespace weir::mesh
