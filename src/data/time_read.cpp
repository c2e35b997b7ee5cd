#include <charconv>

#include "base/text.h"
#include "data/encoding.h"
#include "data/json.h"
#include "data/time_scanner.h"
#include "data/time_text.h"

namespace weir {
namespace {

constexpr Timestamp kFirstTime = -62'135'596'800 * kSecond;  // The year 1.
constexpr Timestamp kEndOfTime = 253'402'300'800 * kSecond;  // The year 10000.

std::optional<Timestamp> in_range(std::optional<Timestamp> time) {
  return time && *time >= kFirstTime && *time < kEndOfTime ? time : std::nullopt;
}

// Reads the spellings that need no time_format.
class UsualTime {
 public:
  explicit UsualTime(std::string_view text) : in_(text) {}

  std::optional<Timestamp> read(const Zone& zone) {
    if (in_.digits_ahead() == 0 && in_.name(kWeekdayNames)) skip_separators();
    if (!date() || (!has_clock_ && !in_.at_end() && !clock_after_date())) return std::nullopt;
    return in_.at_end() && !day_or_month_ ? parts_.resolve(zone) : std::nullopt;
  }
  // After read(): the separator of a date such as 03/04/2025, else 0.
  char day_or_month() const { return day_or_month_; }

 private:
  void skip_separators() {
    in_.take_any("-/.,");
    in_.skip_spaces();
  }

  bool date() {
    switch (in_.digits_ahead()) {
      case 0: return month_first();
      case 1:
      case 2: return day_first();
      case 4: return year_first();
      default:
        return in_.number(4, 4, parts_.year) && in_.number(2, 2, parts_.month) &&
               in_.number(2, 2, parts_.day);
    }
  }

  bool month_name() {
    const std::optional<int> index = in_.name(kMonthNames);
    if (!index) return false;
    parts_.month = *index + 1;
    skip_separators();
    return true;
  }

  bool day() {
    if (!in_.number(1, 2, parts_.day) || in_.digits_ahead() > 0) return false;
    for (const std::string_view ordinal : {"st", "nd", "rd", "th"}) in_.take_word(ordinal);
    return true;
  }

  bool year_first() {
    in_.number(4, 4, parts_.year);
    if (!in_.take_any("-/. ")) return false;
    return (month_name() || (in_.number(1, 2, parts_.month) && in_.take_any("-/."))) && day();
  }

  // "March 11, 2025", or C's "Mar 11 08:15:06 2025".
  bool month_first() {
    if (!month_name() || !day()) return false;
    skip_separators();
    if (in_.digits_ahead() != 4 && !clock()) return false;
    return in_.number(4, 4, parts_.year);
  }

  bool day_first() {
    if (!day() || in_.at_end()) return false;
    const char separator = in_.rest().front();
    skip_separators();
    const bool named = month_name();
    if (!named && !(in_.number(1, 2, parts_.month) && in_.take(separator))) return false;
    const bool short_year = in_.digits_ahead() == 2 && in_.rest().substr(2, 1) != ":";
    if (!in_.number(short_year ? 2 : 4, 4, parts_.year)) return false;
    if (short_year) parts_.year = widen_two_digit_year(parts_.year);
    if (named) return true;
    if (short_year || (parts_.day <= 12 && parts_.month <= 12)) day_or_month_ = separator;
    if (parts_.month > 12) std::swap(parts_.day, parts_.month);
    return true;
  }

  bool clock_after_date() {
    in_.take_any("Tt_,:");
    in_.skip_spaces();
    if (in_.take_word("at")) in_.skip_spaces();
    return clock();
  }

  bool clock() {
    has_clock_ = true;
    const bool compact = in_.digits_ahead() > 2;
    if (!in_.number(1, 2, parts_.hour)) return false;
    const auto next = [&](int& part) { return (compact || in_.take(':')) && in_.number(2, 2, part); };
    if (next(parts_.minute) && next(parts_.second) && in_.take_any(".,") && !in_.fraction(parts_.fraction)) {
      return false;
    }
    if (!in_.at_end()) clock_suffix();
    return true;
  }

  void clock_suffix() {
    in_.skip_spaces();
    parts_.afternoon = in_.meridiem();
    in_.skip_spaces();
    parts_.offset = in_.zone();
    in_.skip_spaces();
    // After an offset, Go, Java and JavaScript name the zone as well.
    const bool named = in_.rest().starts_with('(') || in_.rest().starts_with('[') ||
                       in_.rest().find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") == std::string_view::npos;
    if (parts_.offset && named) in_ = TimeScanner({});
  }

  TimeScanner in_;
  TimeParts parts_;
  bool has_clock_ = false;
  char day_or_month_ = 0;
};

// 2025-03-11T08:15:06, with or without a fraction and Z: nearly every time that is text.
std::optional<TimeParts> read_plain_iso(std::string_view text) {
  if (text.size() < 19 || text[4] != '-' || text[7] != '-' || (text[10] != 'T' && text[10] != ' ') ||
      text[13] != ':' || text[16] != ':') {
    return std::nullopt;
  }
  bool digits = true;
  const auto pair = [&](std::size_t at) {
    const auto tens = static_cast<unsigned char>(text[at] - '0');
    const auto ones = static_cast<unsigned char>(text[at + 1] - '0');
    digits &= tens < 10 && ones < 10;
    return tens * 10 + ones;
  };
  TimeParts parts{pair(0) * 100 + pair(2), pair(5), pair(8), pair(11), pair(14), pair(17)};
  TimeScanner rest(text.substr(19));
  if (rest.take('.') && !rest.fraction(parts.fraction)) return std::nullopt;
  if (rest.take('Z')) parts.offset = 0;
  return digits && rest.at_end() ? std::optional(parts) : std::nullopt;
}

// Each unit is taken up to the year 5138, which is 1973 in the next.
std::int64_t unit_by_magnitude(double count) {
  const double size = std::abs(count);
  return size < 1e11 ? 1'000'000'000 : size < 1e14 ? 1'000'000 : size < 1e17 ? 1000 : 1;
}

std::optional<Timestamp> read_epoch(Value number, const TimeSpelling& spelling) {
  const double count = number.as_number();
  if (spelling.unit_ns == 0 && count >= 1.9e13 && count < 2.2e13 && number.is(Type::Int)) {
    // 20250311081506 is a date and time, not milliseconds in the 27th century.
    if (const auto time = UsualTime(std::to_string(number.as_int())).read(spelling.zone)) return time;
  }
  const std::int64_t unit_ns = spelling.unit_ns != 0 ? spelling.unit_ns : unit_by_magnitude(count);
  const double micros = count * (static_cast<double>(unit_ns) * 1e-3);
  if (std::abs(micros) > 1e18) return std::nullopt;
  if (number.is(Type::Float)) return std::llround(micros);
  return unit_ns < 1000 ? floor_div(number.as_int(), 1000 / unit_ns) : number.as_int() * (unit_ns / 1000);
}

Value number_in(std::string_view text) {
  std::int64_t integer = 0;
  double real = 0;
  const auto whole = [&](std::from_chars_result read) {
    return read.ec == std::errc{} && read.ptr == text.end();
  };
  if (whole(std::from_chars(text.begin(), text.end(), integer))) return Value::integer(integer);
  return whole(std::from_chars(text.begin(), text.end(), real)) ? Value::real(real) : Value();
}

std::optional<Timestamp> read_text(std::string_view text, const TimeSpelling& spelling) {
  if (!spelling.format.empty()) return read_time_in_format(trim(text), spelling.format, spelling.zone);
  if (const std::optional<TimeParts> parts = read_plain_iso(text)) return parts->resolve(spelling.zone);
  text = trim(text);
  const Value number = number_in(text);
  const bool compact_date = text.size() == 8 && text >= "1900" && text < "2200" && spelling.unit_ns == 0;
  if (number.is_null() || compact_date) {
    if (const auto time = UsualTime(text).read(spelling.zone)) return time;
  }
  return number.is_null() ? std::nullopt : read_epoch(number, spelling);
}

std::string explain_day_or_month(std::string_view text, char separator) {
  const std::size_t date_end = std::min(text.find_first_of(" T,"), text.size());
  std::string rest = text.rfind(separator, date_end) + 3 == date_end ? "%y" : "%Y";
  if (const std::size_t colon = text.find(':'); colon != std::string_view::npos) {
    const bool twelve_hours = text.ends_with('M') || text.ends_with('m');
    rest += twelve_hours ? " %I:%M" : " %H:%M";
    if (text.rfind(':') != colon) rest += ":%S";
    if (text.find('.', colon) != std::string_view::npos) rest += ".%f";
    if (twelve_hours) rest += " %p";
  }
  return fmt::format(
      "the date in '{0}' could be day first or month first: add time_format => '%d{1}%m{1}{2}' or "
      "'%m{1}%d{1}{2}'",
      excerpt(text), separator, rest);
}

}  // namespace

std::optional<Timestamp> read_time(Value value, const TimeSpelling& spelling) {
  if (value.is_number() && spelling.format.empty()) return in_range(read_epoch(value, spelling));
  if (value.is(Type::Text)) return in_range(read_text(value.as_text(), spelling));
  if (value.is(Type::Time)) return in_range(value.as_int());
  if (!value.is_number()) return std::nullopt;
  std::string digits;  // A CSV cell such as 20250311 is a number by now.
  append_json(digits, value);
  return in_range(read_text(digits, spelling));
}

void read_times(std::span<const Value> values, const TimeSpelling& spelling, Value* times) {
  // Whole seconds and milliseconds from 1973 to 2286 need no more than a multiplication.
  const bool seconds =
      spelling.format.empty() && (spelling.unit_ns == 0 || spelling.unit_ns == 1'000'000'000);
  const bool milliseconds =
      spelling.format.empty() && (spelling.unit_ns == 0 || spelling.unit_ns == 1'000'000);
  for (const Value value : values) {
    const std::int64_t count = value.is(Type::Int) ? value.as_int() : 0;
    if (milliseconds && count >= 100'000'000'000 && count < 10'000'000'000'000) {
      *times++ = Value::time(count * kMillisecond);
    } else if (seconds && count >= 100'000'000 && count < 10'000'000'000) {
      *times++ = Value::time(count * kSecond);
    } else {
      const std::optional<Timestamp> time = read_time(value, spelling);
      *times++ = time ? Value::time(*time) : Value();
    }
  }
}

std::string doubt_time(Value value, const TimeSpelling& spelling) {
  if (!value.is_number() || spelling.unit_ns != 0 || !spelling.format.empty()) return {};
  const double count = value.as_number();
  std::string_view other;
  if (count >= 32'874 && count < 73'051) {  // 1990 to 2100.
    other = "a spreadsheet's day number, use time => (COLUMN - 25569) * 86400";
  } else if (count >= 1900'00'00 && count < 2200'00'00 && UsualTime(fmt::format("{}", count)).read({})) {
    other = "a date, add time_format => '%Y%m%d'";
  }
  if (other.empty()) return {};
  return fmt::format("the time {} is read as seconds since 1970: if it is {}; if not, add time_unit => 's'",
                     count, other);
}

std::string explain_unreadable_time(Value value, const TimeSpelling& spelling) {
  if (value.is_null()) return value.is_missing() ? "the time field is missing" : "the time is NULL";
  std::string text;
  if (value.is(Type::Text)) {
    text = trim(value.as_text());
  } else {
    append_json(text, value);
  }
  if (!spelling.format.empty()) {
    return fmt::format("the time '{}' does not fit time_format '{}'", excerpt(text),
                       excerpt(spelling.format));
  }
  if (number_in(text).is_number()) {
    return fmt::format("the time {} is outside the years 1 to 9999: check time_unit", excerpt(text));
  }
  UsualTime usual(text);
  usual.read(spelling.zone);
  if (usual.day_or_month() != 0) return explain_day_or_month(text, usual.day_or_month());
  return fmt::format(
      "'{}' is not a date and time that can be read: if it is one, describe it with time_format",
      excerpt(text));
}

}  // namespace weir
