#pragma once

#include "operators/core/keyed_operator.h"
#include "operators/join/table.h"

namespace weir::operators {

struct AlarmSpec {
  Keying keying;
  ExprPtr when;  // Null for SILENT.
  Micros hold = 0;
  ExprPtr clear_when;
  Micros clear_hold = 0;

  // SILENT only: keys that should report even if they never have. The alarm's keys are then plain columns.
  std::shared_ptr<const Table> expected;
  Micros lateness = 0;  // How far the clock is ahead of the watermark.

  ColumnId alarm = 0;
  ColumnId moment = 0;
};

// Takes rows in time order, and gives the key's latest row when its alarm is raised or cleared.
OperatorPtr make_alarm(AlarmSpec spec);

}  // namespace weir::operators
