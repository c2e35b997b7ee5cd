#pragma once

#include "operators/core/keyed_operator.h"
#include "operators/core/stored_row.h"
#include "operators/replicas/load.h"
#include "operators/replicas/workers.h"

namespace weir::operators {

// A row that a key group gave, with its place among those of all groups. Timers come after the rows of their
// time.
struct Produced {
  Timestamp time = 0;
  bool by_timer = false;
  std::uint32_t cause = 0;  // The input row, or for a timer the key group.
  StoredRow row;

  bool operator<(const Produced& other) const {
    return std::tie(time, by_timer, cause) < std::tie(other.time, other.by_timer, other.cause);
  }
};

// A batch that has left its turn, for several threads to read.
struct SharedBatch {
  std::vector<StoredRow> rows;
  std::vector<Timestamp> times;  // The highest so far, which for rows in time order is each one's own.
  Timestamp horizon = kLongAgo;  // Timers before it fire.
  std::uint32_t width = 0;
};

// One key group's share of a batch, and what came of it.
struct GroupTask {
  std::uint16_t group = 0;
  std::vector<std::uint32_t> rows;
  bool completes_save = false;

  Timestamp earliest_timer = kNever;
  std::size_t held = 0;
  Counters counters;
  SampleSums service;
  double busy = 0;
};

// One key group's own instance of an operator, and the step after it that gathers its rows. Whichever thread
// runs its next task owns it, so moving it copies nothing.
class KeyGroup final : public Operator {
 public:
  KeyGroup(std::unique_ptr<KeyedOperator> keyed, const ColumnList& inputs, const ColumnList& outputs);

  // `workers` is only for its clock, and may be null.
  void run(const SharedBatch& batch, GroupTask& task, std::vector<Produced>& out, const Workers* workers,
           Turn& turn);
  KeyedOperator& keyed() { return *keyed_; }

  Snapshot snapshot;

 private:
  void fire_timers(Timestamp before, std::uint16_t group, Turn& turn);
  void push_row(const StoredRow& row, Turn& turn);

  void prune(ColumnList&, const ColumnNames&) override {}
  std::string describe(const ColumnNames&) const override { return {}; }
  void process(const Batch& batch, Timestamp, Turn&) override;

  std::unique_ptr<KeyedOperator> keyed_;
  const ColumnList& inputs_;
  const ColumnList& outputs_;
  std::vector<Produced>* out_ = nullptr;
  Timestamp time_ = 0;
  bool by_timer_ = false;
  std::uint32_t cause_ = 0;
};

}  // namespace weir::operators
