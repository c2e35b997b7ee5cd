#pragma once

#include "operators/join/joins.h"

namespace weir::operators {

// What the joins of two streams share: telling the sides apart, checking a pair and sending it on.
class StreamJoinBase : public KeyedOperator {
 public:
  void prune(ColumnList& columns, const ColumnNames& names) override;

 protected:
  explicit StreamJoinBase(StreamJoin join);
  std::string describe_join(const ColumnNames& names) const;

  bool is_left(const Batch& batch, std::size_t row) const {
    return batch.columns[join_.side][row].as_int() == join_.left_side;
  }
  // Each row's key, by its own side's expressions.
  const std::string_view* keys_of(const Batch& batch, Turn& turn) override;
  static bool has_null(std::string_view key);

  // Sends the pair if the condition holds for it.
  bool try_pair(const StoredRow& left, const StoredRow& right, Timestamp time, Emitter& out);
  void send_unmatched(const StoredRow& left, Timestamp time, Emitter& out) const;

  StreamJoin join_;
  ColumnList left_columns_, right_columns_;
};

}  // namespace weir::operators
