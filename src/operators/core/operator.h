#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "operators/core/columns.h"

namespace weir::operators {

inline constexpr std::size_t kBatchRows = 1024;

struct Limits {
  std::uint64_t keys = 2'000'000;                       // Per operator.
  std::uint64_t buffer_bytes = std::uint64_t{1} << 30;  // Per sort, time-order buffer or join.
  std::uint64_t partial_matches = 10'000;               // Per key.
};

// A thread's working memory. Operators keep none of their own between calls, so an idle rule is small.
struct Turn {
  Arena arena;
  std::vector<std::unique_ptr<Arena>> spare_arenas;
  Timestamp arrival = 0;    // Of what is being handled. Only for measuring latency.
  std::uint32_t width = 0;  // The number of columns in the plan that is running.
};

struct Ending {
  Timestamp last_time = kLongAgo;  // Timers due by then fire.
  bool complete = false;           // The input was a finished table: nothing more could ever have come.
};

// An operator's state at one moment. Keyed state is split by key group, the unit that can move between
// owners.
struct Snapshot {
  std::string shared;
  std::map<std::uint16_t, std::string> groups;
};

struct Counters {
  std::uint64_t rows_in = 0;
  std::uint64_t rows_out = 0;
  std::uint64_t unusable = 0;  // Values that gave NULL.
  std::uint64_t evicted = 0;   // Idle keys forgotten at the limit.
  std::uint64_t dropped = 0;   // Rows or partial matches lost to a limit.
};

// One step of a rule. It has no clock and does no I/O, and its output does not depend on how its input is
// batched.
class Operator {
 public:
  Operator() = default;
  Operator(const Operator&) = delete;
  virtual ~Operator() = default;

  // Given the columns wanted of it, leaves those that it wants of its input. Called once, before any row.
  virtual void prune(ColumnList& columns, const ColumnNames& names) = 0;
  // For EXPLAIN. Two stateful operators that read the same can load each other's state.
  virtual std::string describe(const ColumnNames& names) const = 0;
  void connect(Operator* next) { next_ = next; }

  // These rows, then the promise that no later row is before `watermark`; one lower than the last promises
  // nothing new. It may add columns to the batch. A batch of no rows has no columns.
  void push(const Batch& batch, Timestamp watermark, Turn& turn) {
    counters_.rows_in += batch.rows;
    process(batch, watermark, turn);
  }
  virtual void finish(const Ending& ending, Turn& turn);
  // Nothing was listening until the source's clock read `clock`.
  virtual void resume(Timestamp clock);
  // The lowest watermark at which this operator or a later one has work to do.
  virtual Timestamp next_due() const { return next_ ? next_->next_due() : kNever; }

  // Whether its output depends on when its input comes, relative to other streams or to a table's changes.
  virtual bool depends_on_timing() const { return false; }

  virtual bool stateful() const { return false; }
  // Starts to write the state as it is now. Rows may go on flowing; `into` must live until continue_save is
  // true.
  virtual void begin_save(Snapshot& /*into*/) {}
  // Writes up to `budget` more keys, and lowers it by as many.
  virtual bool continue_save(std::size_t& /*budget*/) { return true; }
  // Into an operator that has seen no row. False if the snapshot is damaged.
  virtual bool load(const Snapshot&) { return true; }

  const Counters& counters() const { return counters_; }
  // Keys or rows held.
  virtual std::size_t held() const { return 0; }
  // The limit behind `evicted` and `dropped`, and what to do about it.
  virtual std::string limit_message() const { return {}; }

 protected:
  friend class Emitter;
  virtual void process(const Batch& batch, Timestamp watermark, Turn& turn) = 0;
  void emit(const Batch& batch, Timestamp watermark, Turn& turn);
  expr::Context context(Turn& turn) { return {turn.arena, counters_.unusable}; }

  Operator* next_ = nullptr;
  Counters counters_;
};

using OperatorPtr = std::unique_ptr<Operator>;

}  // namespace weir::operators
