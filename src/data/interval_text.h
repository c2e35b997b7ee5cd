#pragma once

#include <string>

#include "data/value.h"

namespace weir {

// Amounts with units, each with its own sign, then optionally a clock time: "1h30m", "1 year -2 days 04:05".
// NULL if it is not that, or is longer than kMaxDuration.
Value parse_interval(std::string_view text);

// "1 year 2 months 3 days 04:05:06.5", which parse_interval reads back.
void append_interval(std::string& out, Value interval);

// An Interval, or NULL if either part is longer than kMaxDuration.
Value bounded_interval(double micros, double months);

// For comparing, a month counts as 30 days.
inline Micros nominal_length(Value interval) { return interval.as_int() + interval.months() * (30 * kDay); }

}  // namespace weir
