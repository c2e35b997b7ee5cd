#pragma once

#include <optional>

#include "operators/core/operator.h"

// Operators that keep nothing per key.
namespace weir::operators {

OperatorPtr make_filter(ExprPtr condition);

struct TimeOrderSpec {
  ColumnId time = 0;
  // Where inputs meet: an integer that orders their rows of equal time, which then wait until the watermark
  // is past them.
  std::optional<ColumnId> tie;
  Limits limits;
};
// Holds rows until the watermark, and gives them in time order, ties as they came.
OperatorPtr make_time_order(TimeOrderSpec spec);

struct SortKey {
  ExprPtr expr;
  bool descending = false;
  bool nulls_first = false;
};
// Gives its rows at the end of input: the first `keep` of them, if set.
OperatorPtr make_sort(std::vector<SortKey> keys, std::optional<std::uint64_t> keep, Limits limits);

// Passes `count` rows after the first `offset`.
class Limit final : public Operator {
 public:
  Limit(std::uint64_t offset, std::optional<std::uint64_t> count) : offset_(offset), count_(count) {}
  void prune(ColumnList& columns, const ColumnNames&) override { carried_ = columns; }
  std::string describe(const ColumnNames&) const override;
  bool reached() const { return count_ && counters_.rows_out >= *count_; }

 private:
  void process(const Batch& batch, Timestamp watermark, Turn& turn) override;

  std::uint64_t offset_;
  std::optional<std::uint64_t> count_;
  ColumnList carried_;
};

}  // namespace weir::operators
