#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/parcel.h"
#include "store/key_value.h"

namespace weir::connectors {

// Decides which committed parcels to deliver next. Each rule and target is a lane, which keeps its order and
// backs off alone. It does no I/O, and any thread may call it.
class SinkQueue {
 public:
  struct Policy {
    std::uint64_t queue_bytes;  // For each rule.
    SinkPace pace;
    Micros first_retry;
    Micros longest_retry;
  };

  struct Entry {
    std::uint64_t id = 0;
    std::uint64_t rows = 0;
    std::size_t size = 0;
    std::shared_ptr<const Parcel> parcel;  // Null if it is only in the store.
  };

  // The head of a lane, which nobody else is given until it is finished.
  struct Job {
    std::string rule;
    std::string target;
    std::vector<Entry> entries;
  };

  struct Outcome {
    enum Kind { kDelivered, kRefused, kFailed };
    Kind kind = kDelivered;
    std::size_t count = 1;  // How many of the job's entries were delivered or refused.
    std::string error;
    Micros retry_after = 0;

    static Outcome failed(std::string error, Micros retry_after = 0) {
      return {kFailed, 0, std::move(error), retry_after};
    }
    static Outcome refused(std::string error, std::size_t count = 1) {
      return {kRefused, count, std::move(error), 0};
    }
  };

  explicit SinkQueue(Policy policy) : policy_(policy) {}

  // `wake` runs under the lock, whenever a parcel arrives.
  void set_wake(std::function<void()> wake);

  // Lanes of one `group` share jobs_per_group.
  void push(std::shared_ptr<const Parcel> parcel, std::size_t stored_size, const std::string& group);
  void drop_rule(const std::string& rule);

  std::vector<Job> claim(Instant now, std::size_t max_jobs);
  void finish(const Job& job, const Outcome& outcome, Instant now);
  // When claim() may next have something; kNever if nothing is waiting.
  Instant next_due() const;

  // Erases from the store what has left the queue since this was last called.
  std::vector<store::Change> take_erasures();

  SinkStatus status(const std::string& rule) const;
  std::map<std::string, SinkStatus> statuses() const;

 private:
  static constexpr std::size_t kCacheBytes = 16 << 20;

  struct Lane;
  using Schedule = std::multimap<Instant, Lane*>;
  struct Group {
    std::size_t lanes = 0;
    std::size_t busy = 0;
    Schedule parked;
  };
  using LaneKey = std::pair<std::string, std::string>;  // Rule and target.
  struct Lane {
    const LaneKey* key;
    std::map<std::string, Group>::iterator group;
    std::set<std::uint64_t> ids;
    int failures = 0;
    Schedule* schedule = nullptr;  // Null while its job is out.
    Schedule::iterator place;
  };
  struct Rule {
    std::map<std::uint64_t, std::pair<Entry, Lane*>> entries;
    std::set<const Lane*> failing;
    SinkStatus status;
  };

  Lane& lane_for(const Parcel& parcel, const std::string& group);
  Job job_for(const Lane& lane);
  static void schedule(Lane& lane, Schedule& schedule, Instant when);
  static void unschedule(Lane& lane);
  void unpark(Group& group);
  void set_failures(Lane& lane, int failures);
  void record(Rule& rule, const Job& job, const Outcome& outcome);
  void remove(Rule& rule, std::uint64_t id);
  void erase_if_idle(Lane& lane);
  void enforce_cap(const std::string& name, Rule& rule);

  const Policy policy_;
  mutable std::mutex mutex_;
  std::function<void()> wake_;
  std::map<std::string, Rule> rules_;
  std::map<LaneKey, Lane> lanes_;
  std::map<std::string, Group> groups_;
  Schedule due_;
  Instant latest_ = kLongAgo;  // The last `now` seen, at which a new lane takes its turn.
  std::size_t cached_bytes_ = 0;
  std::vector<store::Change> erasures_;
};

}  // namespace weir::connectors
