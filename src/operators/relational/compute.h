#pragma once

#include "operators/core/operator.h"

namespace weir::operators {

// Adds computed columns. The planner may add more until the plan is pruned.
class Compute : public Operator {
 public:
  void add(ColumnId output, ExprPtr value) { columns_.push_back({output, std::move(value)}); }

  void prune(ColumnList& columns, const ColumnNames& names) override;
  std::string describe(const ColumnNames& names) const override;

 protected:
  void process(const Batch& batch, Timestamp watermark, Turn& turn) override;
  void add_columns(const Batch& batch, Turn& turn);

  struct Computed {
    ColumnId output = 0;
    ExprPtr value;
  };
  std::vector<Computed> columns_;
};

}  // namespace weir::operators
