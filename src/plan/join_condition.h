#pragma once

#include "operators/join/joins.h"

namespace weir::plan {

// A join's ON, taken apart.
struct JoinTerms {
  operators::JoinCondition condition;
  // The right row's time less the left's lies between these, where ON says so.
  std::optional<Micros> earliest, latest;
};

struct JoinSides {
  std::function<bool(ColumnId)> is_right;
  // The columns that hold each side's event time. Empty for a table.
  operators::ColumnList left_times, right_times;
};

JoinTerms analyse_join(const expr::ExprPtr& on, bool outer, const JoinSides& sides);

}  // namespace weir::plan
