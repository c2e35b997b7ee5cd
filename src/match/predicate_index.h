#pragma once

#include <memory>
#include <span>
#include <vector>

#include "match/cluster_scan.h"

namespace weir::match {

using EntryId = std::uint64_t;

// A stretch of one event's phase C, measured in estimated work. A unit is of the order of 0.1 ns; a scheduler
// should learn the true rate.
struct Task {
  std::uint64_t from = 0;
  std::uint64_t to = 0;

  std::uint64_t cost() const { return to - from; }
  // Cuts off and returns the first `budget` units, or all that are left. The cut may fall anywhere.
  Task take(std::uint64_t budget) {
    const std::uint64_t start = from;
    from += std::min(budget, cost());
    return {start, from};
  }
};

// What phase H learnt of one event. It points at the event's values. Reuse it, for any index.
class Probe {
 public:
  Task whole() const { return {0, cost_}; }

  std::size_t max_value_bytes = expr::kMaxValueBytes;  // For conditions that are evaluated.

 private:
  friend class PredicateIndex;
  struct Visit {
    const Cluster* cluster;
    std::uint64_t start;
  };

  std::vector<std::uint32_t> true_equalities_;
  std::vector<std::uint8_t> bits_;  // One for each equality.
  std::vector<double> numbers_;     // By attribute; NaN where it is not a number.
  std::vector<const Value*> columns_;
  std::vector<Visit> visits_;
  std::uint64_t cost_ = 0;
  std::uint64_t version_ = 0;
};

// Working memory for phase C: one for each thread.
class Scratch {
 public:
  std::uint64_t unusable = 0;  // Counted only in conditions that had to be evaluated.

 private:
  friend class PredicateIndex;
  Arena arena_;
  std::vector<Stretch> stretches_;
  std::vector<const Slot*> passed_;
};

// Finds which of many conditions are true of an event, exactly as evaluating each would, in the two phases of
// Fabret et al. (SIGMOD 2001). Phase H looks up the equalities that the event satisfies. Phase C scans the
// clusters filed under those, or under ranges near the event's numbers.
//
// It indexes a column compared with a constant by =, IN or, for a number, <, <=, > and >=, under AND and OR.
// The rest of a condition is evaluated once that part has passed.
//
// Any number of threads may call the const functions at once, but not during add or remove.
class PredicateIndex {
 public:
  PredicateIndex();
  PredicateIndex(PredicateIndex&&) noexcept;
  PredicateIndex& operator=(PredicateIndex&&) noexcept;
  ~PredicateIndex();

  // Replaces any entry with that id. The condition's columns are the event's attributes.
  void add(EntryId id, const expr::ExprPtr& condition);
  bool remove(EntryId id);
  std::size_t size() const;
  // Roughly its memory, without the caches that regular expressions fill as they run.
  std::size_t bytes() const;

  // Sets `ids` to the matching entries, in no particular order. The event has every attribute in use.
  void match(std::span<const Value> event, Probe& probe, Scratch& scratch, std::vector<EntryId>& ids) const;

  // The same in steps: prepare, run all of probe.whole() in pieces, in any order and on any threads, put the
  // pieces' ids together, and finish.
  void prepare(std::span<const Value> event, Probe& probe) const;
  void run(const Probe& probe, Task task, Scratch& scratch, std::vector<EntryId>& ids) const;  // Appends.
  void finish(std::vector<EntryId>& ids) const;
  // False after an add or a remove: the event must then start again.
  bool is_current(const Probe& probe) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::match
