#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "data/time_text.h"

// What the readers of times share. Not for use outside this folder.
namespace weir {

inline constexpr std::array<std::string_view, 12> kMonthNames = {
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December"};
inline constexpr std::array<std::string_view, 7> kWeekdayNames = {
    "Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"};

// A time as it was written, not yet checked.
struct TimeParts {
  int year = 1900, month = 1, day = 1;
  int hour = 0, minute = 0, second = 0;
  Micros fraction = 0;
  std::optional<bool> afternoon;  // If the hour is of a 12-hour clock.
  std::optional<Micros> offset;   // East of UTC.

  // Nothing if there is no such date or time of day.
  std::optional<Timestamp> resolve(const Zone& zone) const;
};

constexpr int widen_two_digit_year(int year) { return year + (year < 69 ? 2000 : 1900); }

// Takes the pieces of a time from the front of text. A call that fails takes nothing.
class TimeScanner {
 public:
  explicit TimeScanner(std::string_view text) : rest_(text) {}

  bool at_end() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }
  std::size_t digits_ahead() const;

  bool take(char c) { return rest_.starts_with(c) && skip(1); }
  bool take_any(std::string_view set) { return !at_end() && set.find(rest_[0]) != set.npos && skip(1); }
  bool take_word(std::string_view word);  // In either letter case.
  void skip_spaces();

  bool number(std::size_t fewest_digits, std::size_t most_digits, int& out);
  bool fraction(Micros& out);  // The digits after a decimal point.
  // The index of a name, whole or cut to three letters.
  std::optional<int> name(std::span<const std::string_view> names);
  std::optional<bool> meridiem();  // True for PM.
  std::optional<Micros> offset();  // +01, +0100 or +01:00.
  std::optional<Micros> zone();    // An offset, Z, UTC or GMT, or one of those and then an offset.

 private:
  bool skip(std::size_t count) {
    rest_.remove_prefix(count);
    return true;
  }

  std::string_view rest_;
};

std::optional<Timestamp> read_time_in_format(std::string_view text, std::string_view format,
                                             const Zone& zone);

}  // namespace weir
