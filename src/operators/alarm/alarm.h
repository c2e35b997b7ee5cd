#pragma once

#include <functional>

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

// Its values point into the operator.
struct RaisedAlarm {
  std::vector<std::pair<std::string, Value>> key, row;
  Timestamp since = kNever;  // Not known for one that was loaded from a snapshot.
  bool silent = false;
};

// How many alarms `step` has raised now; none if it is another kind of operator. Visits up to `most` of them,
// and lowers that by as many.
std::size_t visit_raised(const Operator& step, const ColumnNames& names, std::size_t& most,
                         const std::function<void(const RaisedAlarm&)>& visit);

}  // namespace weir::operators
