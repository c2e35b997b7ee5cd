#include "expr/calendar.h"

#include <algorithm>
#include <chrono>

#include "base/text.h"

namespace weir::expr {
namespace {

namespace chrono = std::chrono;
using enum DatePart::Kind;

constexpr Timestamp kFirstMonday = 4 * kDay;
constexpr std::int64_t kMonthsBeforeEpoch = 1970 * 12;

constexpr std::pair<std::string_view, DatePart::Kind> kPartNames[] = {{"microsecond", Microsecond},
                                                                      {"us", Microsecond},
                                                                      {"millisecond", Millisecond},
                                                                      {"ms", Millisecond},
                                                                      {"second", Second},
                                                                      {"sec", Second},
                                                                      {"s", Second},
                                                                      {"minute", Minute},
                                                                      {"min", Minute},
                                                                      {"m", Minute},
                                                                      {"hour", Hour},
                                                                      {"hr", Hour},
                                                                      {"h", Hour},
                                                                      {"day", Day},
                                                                      {"d", Day},
                                                                      {"dayofmonth", Day},
                                                                      {"week", Week},
                                                                      {"w", Week},
                                                                      {"weekofyear", Week},
                                                                      {"month", Month},
                                                                      {"mon", Month},
                                                                      {"quarter", Quarter},
                                                                      {"year", Year},
                                                                      {"yr", Year},
                                                                      {"y", Year},
                                                                      {"decade", Decade},
                                                                      {"century", Century},
                                                                      {"dayofweek", DayOfWeek},
                                                                      {"dow", DayOfWeek},
                                                                      {"weekday", DayOfWeek},
                                                                      {"isodow", IsoDayOfWeek},
                                                                      {"dayofyear", DayOfYear},
                                                                      {"doy", DayOfYear},
                                                                      {"isoyear", IsoYear},
                                                                      {"epoch", Epoch}};

chrono::year_month_day date_of(Timestamp time) {
  return chrono::sys_days(chrono::days(floor_div(time, kDay)));
}
Timestamp start_of(chrono::sys_days day) { return day.time_since_epoch().count() * kDay; }
std::int64_t floor_mod(std::int64_t a, std::int64_t b) { return a - floor_div(a, b) * b; }
std::int64_t year_of(Timestamp time) { return static_cast<int>(date_of(time).year()); }
Timestamp truncate(DatePart::Kind part, Timestamp time) {
  return period_start(part, period_number(part, time));
}

// An ISO week belongs to the year of its Thursday.
Timestamp thursday_of_week(Timestamp time) { return truncate(Week, time) + 3 * kDay; }

std::int64_t months_in(DatePart::Kind part) {
  switch (part) {
    case Month: return 1;
    case Quarter: return 3;
    case Year: return 12;
    case Decade: return 120;
    case Century: return 1200;
    default: return 0;
  }
}

Micros fixed_length(DatePart::Kind part) {
  switch (part) {
    case Microsecond: return 1;
    case Millisecond: return kMillisecond;
    case Epoch:
    case Second: return kSecond;
    case Minute: return kMinute;
    case Hour: return kHour;
    case Week: return 7 * kDay;
    default: return kDay;
  }
}

}  // namespace

std::optional<Timestamp> make_day(std::int64_t year, std::int64_t month, std::int64_t day) {
  if (year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 || day > 31) return std::nullopt;
  const auto date = chrono::year(static_cast<int>(year)) / static_cast<int>(month) / static_cast<int>(day);
  return date.ok() ? std::optional(start_of(date)) : std::nullopt;
}

std::int64_t month_number(Timestamp time) {
  const chrono::year_month_day date = date_of(time);
  return std::int64_t{static_cast<int>(date.year())} * 12 + static_cast<unsigned>(date.month()) - 1 -
         kMonthsBeforeEpoch;
}

Timestamp add_months(Timestamp time, std::int64_t months) {
  if (months == 0) return time;
  const chrono::year_month_day date = date_of(time) + chrono::months(months);
  return floor_mod(time, kDay) +
         (date.ok() ? start_of(date) : start_of(date.year() / date.month() / chrono::last));
}

Result<DatePart> DatePart::compile(std::string_view name, const Expr&) {
  const std::string lowered = to_lower(name);
  for (const auto& [spelling, kind] : kPartNames)
    if (lowered == spelling || (spelling.size() > 2 && lowered == std::string(spelling) + "s"))
      return DatePart{kind};
  std::vector<std::string> known;
  for (const auto& [spelling, kind] : kPartNames) known.emplace_back(spelling);
  return fail_at({}, fmt::format("'{}' is not a part of a time", name), suggest(name, known));
}

std::int64_t part_of(DatePart::Kind part, Timestamp time) {
  switch (part) {
    case Microsecond:
    case Millisecond:
    case Second: return floor_mod(time, kMinute) / fixed_length(part);
    case Minute: return floor_mod(time, kHour) / kMinute;
    case Hour: return floor_mod(time, kDay) / kHour;
    case Day: return static_cast<unsigned>(date_of(time).day());
    case Week: return (part_of(DayOfYear, thursday_of_week(time)) + 6) / 7;
    case Month: return floor_mod(month_number(time), 12) + 1;
    case Quarter: return floor_mod(month_number(time), 12) / 3 + 1;
    case Year: return year_of(time);
    case Decade: return year_of(time) / 10;
    case Century: return (year_of(time) + 99) / 100;
    case DayOfWeek: return part_of(IsoDayOfWeek, time) % 7;
    case IsoDayOfWeek: return (time - truncate(Week, time)) / kDay + 1;
    case DayOfYear: return (time - truncate(Year, time)) / kDay + 1;
    case IsoYear: return year_of(thursday_of_week(time));
    case Epoch: break;
  }
  return floor_div(time, kSecond);
}

std::int64_t period_number(DatePart::Kind part, Timestamp time) {
  if (part == IsoYear) return part_of(IsoYear, time);
  if (const std::int64_t months = months_in(part))
    return floor_div(month_number(time) + kMonthsBeforeEpoch, months);
  return floor_div(time - (part == Week ? kFirstMonday : 0), fixed_length(part));
}

Timestamp period_start(DatePart::Kind part, std::int64_t number) {
  if (part == IsoYear) return truncate(Week, period_start(Year, number) + 3 * kDay);
  if (const std::int64_t months = months_in(part)) return add_months(0, number * months - kMonthsBeforeEpoch);
  return number * fixed_length(part) + (part == Week ? kFirstMonday : 0);
}

}  // namespace weir::expr
