#pragma once

#include "base/stored_ranges.h"
#include "operators/window/grouping_operator.h"

namespace weir::operators {

struct RunningGroup {
  Block block;
  Timestamp first = kNever;
  Timestamp last = kLongAgo;
};

// A grouping in which each key has one group at a time.
class RunningGroups : public GroupingOperator<RunningGroup> {
 protected:
  using KeyedBy::KeyedBy;

  RunningGroup& extend(Slot slot, Timestamp time) {
    RunningGroup& group = states_[slot];
    if (!group.block) group.block = aggregates_.create();
    group.first = std::min(group.first, time);
    group.last = std::max(group.last, time);
    return group;
  }
  void save_key(Slot slot, ByteWriter& out) const override {
    out.fixed(states_[slot].first);
    out.fixed(states_[slot].last);
    aggregates_.save(states_[slot].block, out);
  }
  void load_key(Slot slot, ByteReader& in) override {
    states_[slot].first = read_moment(in);
    states_[slot].last = read_moment(in);
    states_[slot].block = aggregates_.load(in);
    if (!states_[slot].block) in.fail();
  }
};

}  // namespace weir::operators
