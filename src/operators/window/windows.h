#pragma once

#include "data/time_text.h"
#include "operators/aggregate/aggregate.h"
#include "operators/core/keyed_operator.h"

namespace weir::operators {

struct Grouping {
  Keying keying;
  std::vector<AggregateCall> aggregates;
  // The keys, the aggregates, window_start, window_end and the event time.
  ColumnList outputs;
};

struct TimeWindow {
  Micros size = 0;
  Micros every = 0;
  Zone zone;
  std::string zone_name;
};

// Takes rows in any order. A window's row has its last microsecond as event time.
OperatorPtr make_time_windows(Grouping grouping, TimeWindow window);
// These two take rows in time order.
OperatorPtr make_sessions(Grouping grouping, Micros gap);
OperatorPtr make_count_windows(Grouping grouping, std::uint64_t size, std::uint64_t every);
// With no window: each key's final row at the end of input, or else its updated row after each input.
OperatorPtr make_totals(Grouping grouping, bool final_only);

}  // namespace weir::operators
