#include "operators/window/grouping_operator.h"

namespace weir::operators {

GroupingBase::GroupingBase(Grouping grouping)
    : KeyedOperator(std::move(grouping.keying)), aggregates_(std::move(grouping.aggregates)) {
  outputs_ = std::move(grouping.outputs);
}

void GroupingBase::prune(ColumnList& columns, const ColumnNames&) {
  columns.clear();
  need_keying(columns);
  aggregates_.need_inputs(columns);
}

std::string GroupingBase::describe(const ColumnNames& names) const {
  return describe_window() + describe_keys(names) + ": " + aggregates_.describe(names);
}

std::string GroupingBase::limit_message() const {
  const std::string keys = KeyedOperator::limit_message();
  return aggregates_.keeps_values()
             ? fmt::format("a group keeps at most {} values, and {}", kMaxKeptValues, keys)
             : keys;
}

void GroupingBase::emit_group(Slot slot, const Block& block, const Bounds& bounds, Emitter& out) {
  Arena& arena = out.turn().arena;
  const Arena::Mark mark = arena.mark();
  put_key(slot, out);
  for (std::size_t i = 0; i < aggregates_.size(); ++i) {
    out.put(
        aggregates_.result(i, block, {arena, counters_, bounds.last_value_holds ? bounds.end : kLongAgo}));
  }
  arena.rewind(mark);
  out.put(Value::time(bounds.start));
  out.put(Value::time(bounds.end));
  out.put(Value::time(bounds.event_time));
  out.end_row();
}

}  // namespace weir::operators
