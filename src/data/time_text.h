#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/result.h"
#include "data/value.h"

namespace weir {

// A time zone; UTC by default. Cheap to copy. "Local" times are microseconds since 1970 on the zone's wall
// clock.
class Zone {
 public:
  Zone() = default;
  // An IANA name or a fixed offset such as "+01:00".
  static Result<Zone> named(std::string_view name);

  bool is_utc() const { return !rules_; }
  Timestamp to_local(Timestamp time) const;
  // A repeated local time is its first occurrence; a skipped one is the moment that the clocks jumped.
  Timestamp from_local(Timestamp local) const;

 private:
  struct Rules;
  std::shared_ptr<const Rules> rules_;
};

// How a source's `time` is spelt.
struct TimeSpelling {
  Micros unit_ns = 0;  // Nanoseconds per unit of an epoch number; 0 goes by magnitude.
  std::string format;  // strptime codes; empty reads ISO 8601 and its usual variants.
  Zone zone;           // For times that name none.
};
Result<void> check_time_format(std::string_view format);

// Reads a Time, an epoch number or text, in the years 1 to 9999. Never guesses between day and month.
std::optional<Timestamp> read_time(Value value, const TimeSpelling& spelling = {});
// The same for many, as Times or NULLs. Quicker than one by one.
void read_times(std::span<const Value> values, const TimeSpelling& spelling, Value* times);
// A warning if the value is read as an epoch number but looks like something else; else empty.
std::string doubt_time(Value value, const TimeSpelling& spelling);
// Why read_time gave nothing, naming the value and the option that would help.
std::string explain_unreadable_time(Value value, const TimeSpelling& spelling);

// "2025-03-11T08:15:06.25Z", the fraction only as needed.
void append_time(std::string& out, Timestamp time);
std::string format_time(Timestamp time);
// The same, into room for kMaxTimeBytes. Gives the end.
inline constexpr std::size_t kMaxTimeBytes = 32;
char* put_time(char* at, Timestamp time);
// DuckDB's strftime, on the wall clock of `zone`. A code that check_time_format refuses is copied as it is.
void append_strftime(std::string& out, Timestamp time, std::string_view format, const Zone& zone = {});

}  // namespace weir
