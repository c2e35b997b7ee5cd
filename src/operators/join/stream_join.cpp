#include "operators/join/stream_join.h"

namespace weir::operators {

StreamJoinBase::StreamJoinBase(StreamJoin join)
    : KeyedOperator({join.condition.left_keys, join.time, join.limits}), join_(std::move(join)) {}

void StreamJoinBase::prune(ColumnList& columns, const ColumnNames& names) {
  std::erase(columns, join_.time);
  need(columns, join_.condition.on);
  for (const ColumnId id : names.sorted(columns))
    (join_.left->provides(id) ? left_columns_ : right_columns_).push_back(id);
  outputs_ = left_columns_;
  outputs_.insert(outputs_.end(), right_columns_.begin(), right_columns_.end());
  outputs_.push_back(join_.time);
  need(columns, ColumnList{join_.time, join_.side});
}

std::string StreamJoinBase::describe_join(const ColumnNames& names) const {
  return join_.condition.describe(names) + ": " + names.list(outputs_);
}

const std::string_view* StreamJoinBase::keys_of(const Batch& batch, Turn& turn) {
  const std::size_t width = join_.condition.left_keys.size();
  const Value** left = evaluate_all(join_.condition.left_keys, batch, context(turn));
  const Value** right = evaluate_all(join_.condition.right_keys, batch, context(turn));
  for (std::size_t i = 0; i < width; ++i) {
    auto* own = turn.arena.allocate<Value>(batch.rows);
    for (std::size_t row = 0; row < batch.rows; ++row)
      own[row] = (is_left(batch, row) ? left : right)[i][row];
    left[i] = own;
  }
  return encode_keys(left, width, batch.rows, KeyMatch::Joining, turn.arena);
}

bool StreamJoinBase::has_null(std::string_view key) {
  for (ByteReader in(key); !in.at_end();) {
    if (read_value(in).is_null()) return true;
  }
  return false;
}

bool StreamJoinBase::try_pair(const StoredRow& left, const StoredRow& right, Timestamp time, Emitter& out) {
  Turn& turn = out.turn();
  const Arena::Mark mark = turn.arena.mark();
  const Batch pair = empty_batch(1, turn.width, turn.arena);
  for (std::size_t i = 0; i < left_columns_.size(); ++i) pair.columns[left_columns_[i]] = &left.values()[i];
  for (std::size_t i = 0; i < right_columns_.size(); ++i)
    pair.columns[right_columns_[i]] = &right.values()[i];
  std::uint32_t selected = 0;
  const bool holds = expr::select(*join_.condition.on, pair, context(turn), &selected) == 1;
  turn.arena.rewind(mark);
  if (!holds) return false;
  out.put(left.values());
  out.put(right.values());
  out.put(Value::time(time));
  out.end_row();
  return true;
}

void StreamJoinBase::send_unmatched(const StoredRow& left, Timestamp time, Emitter& out) const {
  if (!join_.condition.outer) return;
  out.put(left.values());
  out.put_nulls(right_columns_.size());
  out.put(Value::time(time));
  out.end_row();
}

}  // namespace weir::operators
