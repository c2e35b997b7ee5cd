#pragma once

#include "operators/join/table.h"
#include "operators/relational/junction.h"

namespace weir::operators {

// The whole ON condition, and the equalities in it that find candidates.
struct JoinCondition {
  ExprPtr on;
  Exprs left_keys;
  Exprs right_keys;
  bool outer = false;

  std::string describe(const ColumnNames& names) const {
    return fmt::format("{}join on {}", outer ? "left " : "", names.sql(on));
  }
};

// Which of a table's values each column holds. The planner may add more until the plan is pruned.
using TableColumns = std::vector<std::pair<ColumnId, std::size_t>>;

// Joins each row to the table as it is at that moment.
OperatorPtr make_table_join(JoinCondition condition, std::shared_ptr<const Table> table,
                            std::shared_ptr<const TableColumns> columns);

// Both streams come through one junction, in time order.
struct StreamJoin {
  JoinCondition condition;
  const Inlet* left = nullptr;
  ColumnId side = 0;
  std::int64_t left_side = 0;  // What `side` holds on the left's rows.
  ColumnId time = 0;           // Going out, it is when the pair or the unmatched row became known.
  Limits limits;
};

// A right row may lie from `earliest` to `latest` after a left one.
OperatorPtr make_interval_join(StreamJoin join, Micros earliest, Micros latest);
// Each left row meets the last right row that came before it.
OperatorPtr make_asof_join(StreamJoin join);

}  // namespace weir::operators
