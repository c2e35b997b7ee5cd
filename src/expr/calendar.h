#pragma once

#include "base/result.h"
#include "expr/expr.h"

// The Gregorian calendar in UTC, for the years 1 to 9999.
namespace weir::expr {

constexpr bool in_calendar(Timestamp time) { return time >= -719'162 * kDay && time < 2'932'897 * kDay; }

// Nothing if there is no such day.
std::optional<Timestamp> make_day(std::int64_t year, std::int64_t month, std::int64_t day);
// Months since January 1970.
std::int64_t month_number(Timestamp time);
// The 31st becomes the last day of a shorter month. The result may be outside the calendar.
Timestamp add_months(Timestamp time, std::int64_t months);

struct DatePart {
  enum class Kind {
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
    Decade,
    Century,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    IsoYear,
    Epoch
  };
  static Result<DatePart> compile(std::string_view name, const Expr& call);

  Kind kind;
};

std::int64_t part_of(DatePart::Kind part, Timestamp time);
// Numbers the hours, weeks, months and so on consecutively, and gives the start of one.
std::int64_t period_number(DatePart::Kind part, Timestamp time);
Timestamp period_start(DatePart::Kind part, std::int64_t number);

}  // namespace weir::expr
