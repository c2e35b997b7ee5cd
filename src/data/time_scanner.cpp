#include "data/time_scanner.h"

#include <algorithm>
#include <chrono>

#include "base/text.h"

namespace weir {

std::optional<Timestamp> TimeParts::resolve(const Zone& zone) const {
  if (year < 1 || month > 12 || day > 31) return std::nullopt;
  const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
  if (!date.ok() || (afternoon && hour > 12)) return std::nullopt;
  const int hours = afternoon ? hour % 12 + (*afternoon ? 12 : 0) : hour;
  const Micros clock = hours * kHour + minute * kMinute + second * kSecond + fraction;
  // 24:00 ends a day, and 60 is a leap second.
  if (minute > 59 || second > 60 || (hours > 23 && clock != kDay)) return std::nullopt;
  const Timestamp local = std::chrono::sys_days(date).time_since_epoch().count() * kDay + clock;
  return offset ? local - *offset : zone.from_local(local);
}

std::size_t TimeScanner::digits_ahead() const {
  return std::find_if(rest_.begin(), rest_.end(), [](char c) { return c < '0' || c > '9'; }) - rest_.begin();
}

bool TimeScanner::take_word(std::string_view word) {
  return equals_ignoring_case(rest_.substr(0, word.size()), word) && skip(word.size());
}

void TimeScanner::skip_spaces() {
  // Spreadsheets and browsers put no-break spaces in times.
  while (take_any(" \t") || take_word("\u00a0") || take_word("\u202f")) {
  }
}

bool TimeScanner::number(std::size_t fewest_digits, std::size_t most_digits, int& out) {
  const std::size_t digits = std::min(digits_ahead(), most_digits);
  if (digits < fewest_digits) return false;
  out = 0;
  for (const char digit : rest_.substr(0, digits)) out = out * 10 + (digit - '0');
  return skip(digits);
}

bool TimeScanner::fraction(Micros& out) {
  const std::size_t digits = digits_ahead();
  if (digits == 0) return false;
  out = 0;
  for (std::size_t i = 0; i < 6; ++i) out = out * 10 + (i < digits ? rest_[i] - '0' : 0);
  return skip(digits);
}

std::optional<int> TimeScanner::name(std::span<const std::string_view> names) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (take_word(names[i]) || (names[i] == "September" && take_word("Sept")) ||
        take_word(names[i].substr(0, 3))) {
      return static_cast<int>(i);
    }
  }
  return std::nullopt;
}

std::optional<bool> TimeScanner::meridiem() {
  if (take_word("AM") || take_word("a.m.")) return false;
  if (take_word("PM") || take_word("p.m.")) return true;
  return std::nullopt;
}

std::optional<Micros> TimeScanner::offset() {
  TimeScanner ahead = *this;
  const bool west = ahead.take('-');
  int hours = 0;
  int minutes = 0;
  if (!west && !ahead.take('+')) return std::nullopt;
  if (!ahead.number(1, ahead.digits_ahead() == 3 ? 1 : 2, hours)) return std::nullopt;
  if ((ahead.take(':') || ahead.digits_ahead() > 0) && !ahead.number(2, 2, minutes)) return std::nullopt;
  if (hours > 23 || minutes > 59) return std::nullopt;
  *this = ahead;
  return (hours * kHour + minutes * kMinute) * (west ? -1 : 1);
}

std::optional<Micros> TimeScanner::zone() {
  const bool universal = take_any("Zz") || take_word("UTC") || take_word("GMT") || take_word("UT");
  const std::optional<Micros> shift = offset();
  return universal ? shift.value_or(0) : shift;
}

}  // namespace weir
