#pragma once

#include <optional>
#include <vector>

#include "broker/state.h"
#include "store/store.h"

namespace weir::broker {

// Carries the journal to the store, and spilled messages back, in rounds of three steps. Only the middle
// one waits for the disk, and only the other two touch the State.
class Committer {
 public:
  explicit Committer(store::Store& store) : store_(store) {}

  // A group that failed is tried again before any later one is sealed.
  void begin(State& state);
  void work();
  // Returns the callbacks that are now due, for the caller to run without its lock.
  std::vector<std::function<void()>> finish(State& state);

  // Whether another round is needed even if nothing new happens.
  bool must_retry(const State& state) const { return state.journal.refuses() || !reads_.empty(); }
  const Result<>& outcome() const { return outcome_; }

 private:
  struct Read {
    QueueRead request;
    std::optional<store::QueuePage> page;
  };

  void perform(Read& read);
  void report_commit(State& state);
  void report_space(State& state);

  store::Store& store_;
  Group group_;
  bool retrying_ = false;
  Result<> outcome_;
  std::optional<store::Usage> usage_;
  std::vector<Read> reads_;
  std::size_t page_bytes_ = 0;
};

}  // namespace weir::broker
