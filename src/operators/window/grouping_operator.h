#pragma once

#include "operators/aggregate/aggregate_set.h"
#include "operators/window/windows.h"

namespace weir::operators {

// What the GROUP BY operators share. The states are declared after the set because their blocks refer to it.
class GroupingBase : public KeyedOperator {
 public:
  void prune(ColumnList& columns, const ColumnNames&) override;
  std::string describe(const ColumnNames& names) const override;
  std::string limit_message() const override;

 protected:
  explicit GroupingBase(Grouping grouping);
  virtual std::string describe_window() const = 0;
  Timestamp final_watermark(const Ending&) const override { return kNever; }

  const AggregateInput* inputs_of(const Batch& batch, Turn& turn) {
    return aggregates_.evaluate(batch, keying_.time, context(turn));
  }
  AggregateContext aggregate_context(Turn& turn) { return {turn.arena, counters_}; }

  struct Bounds {
    Timestamp start = 0;
    Timestamp end = 0;
    Timestamp event_time = 0;
    bool last_value_holds = false;  // Until `end`, for time-weighted aggregates.
  };
  void emit_group(Slot slot, const Block& block, const Bounds& bounds, Emitter& out);

  AggregateSet aggregates_;
};

template <typename State>
using GroupingOperator = KeyedBy<State, GroupingBase>;

}  // namespace weir::operators
