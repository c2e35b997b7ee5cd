// Times in a stated format, with DuckDB's strptime and strftime codes, and in ISO 8601.
#include <algorithm>
#include <chrono>

#include "data/encoding.h"
#include "data/time_scanner.h"
#include "data/time_text.h"

namespace weir {
namespace {

namespace chrono = std::chrono;

constexpr std::string_view kCodes = "aAwudbhBmyYGHIpMSfgnzZjUVWcxXTF%";
constexpr std::string_view kUnpaddedCodes = "dmyHIMSj";

// A format's next piece: a code such as %d or %-d, or one plain character.
struct Piece {
  std::string_view text;
  char code = 0;
  bool padded = true;
};

Piece take_piece(std::string_view& format) {
  const bool is_code = format[0] == '%';
  const bool padded = !format.starts_with("%-");
  Piece piece{format.substr(0, !is_code ? 1 : padded ? 2 : 3), 0, padded};
  format.remove_prefix(piece.text.size());
  const std::string_view known = padded ? kCodes : kUnpaddedCodes;
  if (piece.text.size() > 1 && known.find(piece.text.back()) != known.npos) piece.code = piece.text.back();
  return piece;
}

std::string_view expansion(char code) {
  if (code == 'c') return "%Y-%m-%d %H:%M:%S";
  if (code == 'x' || code == 'F') return "%Y-%m-%d";
  return code == 'X' || code == 'T' ? "%H:%M:%S" : "";
}

chrono::sys_days new_year(int year) { return chrono::year(year) / 1 / 1; }

class FormatReader {
 public:
  FormatReader(std::string_view text, Zone zone) : in_(text), zone_(std::move(zone)) {}

  std::optional<Timestamp> read(std::string_view format) {
    if (!match(format) || !in_.at_end()) return std::nullopt;
    if (day_of_year_ > 366 || week_ > 53 || weekday_ > 7) return std::nullopt;
    if (!has_day_ && day_of_year_ >= 0) set_date(new_year(parts_.year) + chrono::days(day_of_year_ - 1));
    if (!has_day_ && week_code_ != 0) set_date(date_in_week());
    return parts_.resolve(zone_);
  }

 private:
  bool match(std::string_view format) {
    while (!format.empty()) {
      const Piece piece = take_piece(format);
      if (piece.text == " ") {
        in_.skip_spaces();
      } else if (piece.code != 0 ? !match_code(piece.code) : !in_.take(piece.text[0])) {
        return false;
      }
    }
    return true;
  }

  bool match_code(char code) {
    switch (code) {
      case 'Y':
      case 'G': return in_.number(1, 4, parts_.year);
      case 'y': return in_.number(1, 2, parts_.year) && (parts_.year = widen_two_digit_year(parts_.year)) > 0;
      case 'm': return in_.number(1, 2, parts_.month);
      case 'b':
      case 'h':
      case 'B': return (parts_.month = in_.name(kMonthNames).value_or(-1) + 1) > 0;
      case 'd': return has_day_ = in_.number(1, 2, parts_.day);
      case 'j': return in_.number(1, 3, day_of_year_) && day_of_year_ > 0;
      case 'a':
      case 'A': return (weekday_ = in_.name(kWeekdayNames).value_or(-1)) >= 0;
      case 'w':
      case 'u': return in_.number(1, 1, weekday_);
      case 'U':
      case 'V':
      case 'W': week_code_ = code; return in_.number(1, 2, week_);
      case 'H': return in_.number(1, 2, parts_.hour) && parts_.hour < 24;
      case 'I': return in_.number(1, 2, parts_.hour) && parts_.hour <= 12;
      case 'p': return (parts_.afternoon = in_.meridiem()).has_value();
      case 'M': return in_.number(1, 2, parts_.minute);
      case 'S': return in_.number(1, 2, parts_.second);
      case 'f':
      case 'g':
      case 'n': return in_.fraction(parts_.fraction);
      case 'z': return (parts_.offset = in_.zone()).has_value();
      case 'Z': return zone_name();
      case '%': return in_.take('%');
      default: return match(expansion(code));
    }
  }

  bool zone_name() {
    const std::string_view name = in_.rest().substr(0, in_.rest().find_first_of(" ,)]"));
    Result<Zone> zone = Zone::named(name);
    if (zone) zone_ = std::move(*zone);
    return zone && in_.take_word(name);
  }

  chrono::sys_days date_in_week() const {
    const chrono::weekday first_day = week_code_ == 'U' ? chrono::Sunday : chrono::Monday;
    // An ISO year's first week holds 4 January; the others start at the year's first Sunday or Monday.
    const chrono::sys_days in_first_week = new_year(parts_.year) + chrono::days(week_code_ == 'V' ? 3 : 6);
    const chrono::sys_days start =
        in_first_week - (chrono::weekday(in_first_week) - first_day) + chrono::weeks(week_ - 1);
    return weekday_ < 0 ? start : start + (chrono::weekday(weekday_) - first_day);
  }

  void set_date(chrono::year_month_day date) {
    parts_.year = static_cast<int>(date.year());
    parts_.month = static_cast<int>(static_cast<unsigned>(date.month()));
    parts_.day = static_cast<int>(static_cast<unsigned>(date.day()));
  }

  TimeScanner in_;
  Zone zone_;
  TimeParts parts_;
  bool has_day_ = false;
  char week_code_ = 0;
  int day_of_year_ = -1, week_ = 0, weekday_ = -1;
};

// A moment on a wall clock, taken apart.
struct WallTime {
  explicit WallTime(Timestamp local)
      : days(chrono::days(floor_div(local, kDay))),
        date(days),
        clock(local - floor_div(local, kDay) * kDay) {}

  int year() const { return static_cast<int>(date.year()); }
  unsigned month() const { return static_cast<unsigned>(date.month()); }
  unsigned day() const { return static_cast<unsigned>(date.day()); }
  std::int64_t days_into_year() const { return (days - new_year(year())).count(); }
  chrono::weekday weekday() const { return chrono::weekday(days); }
  // The Thursday of its ISO week, which decides that week's year.
  WallTime thursday() const {
    return WallTime((days.time_since_epoch().count() + 4 - weekday().iso_encoding()) * kDay);
  }

  chrono::sys_days days;
  chrono::year_month_day date;
  Micros clock;
};

struct Digits {
  std::int64_t value;
  int width;
};

std::optional<Digits> digits_for(char code, const WallTime& time) {
  switch (code) {
    case 'Y': return Digits{time.year(), 4};
    case 'G': return Digits{time.thursday().year(), 4};
    case 'y': return Digits{time.year() % 100, 2};
    case 'm': return Digits{time.month(), 2};
    case 'd': return Digits{time.day(), 2};
    case 'j': return Digits{time.days_into_year() + 1, 3};
    case 'w': return Digits{time.weekday().c_encoding(), 1};
    case 'u': return Digits{time.weekday().iso_encoding(), 1};
    case 'U': return Digits{(time.days_into_year() + 7 - time.weekday().c_encoding()) / 7, 2};
    case 'W': return Digits{(time.days_into_year() + 8 - time.weekday().iso_encoding()) / 7, 2};
    case 'V': return Digits{time.thursday().days_into_year() / 7 + 1, 2};
    case 'H': return Digits{time.clock / kHour, 2};
    case 'I': return Digits{(time.clock / kHour + 11) % 12 + 1, 2};
    case 'M': return Digits{time.clock / kMinute % 60, 2};
    case 'S': return Digits{time.clock / kSecond % 60, 2};
    case 'g': return Digits{time.clock % kSecond / kMillisecond, 3};
    case 'f': return Digits{time.clock % kSecond, 6};
    case 'n': return Digits{time.clock % kSecond * 1000, 9};
    default: return std::nullopt;
  }
}

void append_offset(std::string& out, Micros offset) {
  const std::int64_t minutes = std::abs(offset) / kMinute;
  out += fmt::format("{}{:02}", offset < 0 ? '-' : '+', minutes / 60);
  if (minutes % 60 != 0) out += fmt::format(":{:02}", minutes % 60);
}

void append_wall_time(std::string& out, const WallTime& time, Micros offset, std::string_view format) {
  while (!format.empty()) {
    const Piece piece = take_piece(format);
    if (const std::optional<Digits> digits = digits_for(piece.code, time)) {
      out += fmt::format("{:0{}}", digits->value, piece.padded ? digits->width : 1);
      continue;
    }
    switch (piece.code) {
      case 0: out += piece.text; break;
      case '%': out += '%'; break;
      case 'a': out += kWeekdayNames[time.weekday().c_encoding()].substr(0, 3); break;
      case 'A': out += kWeekdayNames[time.weekday().c_encoding()]; break;
      case 'b':
      case 'h': out += kMonthNames[time.month() - 1].substr(0, 3); break;
      case 'B': out += kMonthNames[time.month() - 1]; break;
      case 'p': out += time.clock < 12 * kHour ? "AM" : "PM"; break;
      case 'z': append_offset(out, offset); break;
      case 'Z': offset == 0 ? void(out += "UTC") : append_offset(out, offset); break;
      default: append_wall_time(out, time, offset, expansion(piece.code));
    }
  }
}

void put_pair(char* at, std::uint32_t value) {
  at[0] = static_cast<char>('0' + value / 10 % 10);
  at[1] = static_cast<char>('0' + value % 10);
}

}  // namespace

Result<void> check_time_format(std::string_view format) {
  while (!format.empty()) {
    const Piece piece = take_piece(format);
    if (piece.text[0] == '%' && piece.code == 0) {
      return fail("'{}' is not a time format code: the usual ones are %Y %m %d %H %M %S %f %z",
                  excerpt(piece.text));
    }
  }
  return {};
}

std::optional<Timestamp> read_time_in_format(std::string_view text, std::string_view format,
                                             const Zone& zone) {
  return FormatReader(text, zone).read(format);
}

void append_strftime(std::string& out, Timestamp time, std::string_view format, const Zone& zone) {
  const Timestamp local = zone.to_local(time);
  append_wall_time(out, WallTime(local), local - time, format);
}

char* put_time(char* text, Timestamp time) {
  const WallTime wall(time);
  const auto seconds = static_cast<std::uint32_t>(wall.clock / kSecond);
  const auto micros = static_cast<std::uint32_t>(wall.clock % kSecond);
  const auto year = static_cast<std::uint32_t>(std::abs(wall.year()));
  if (wall.year() < 0) *text++ = '-';
  if (year > 9999) *text++ = static_cast<char>('0' + year / 10000);
  std::copy_n("0000-00-00T00:00:00.", 20, text);
  put_pair(text, year / 100);
  put_pair(text + 2, year);
  put_pair(text + 5, wall.month());
  put_pair(text + 8, wall.day());
  put_pair(text + 11, seconds / 3600);
  put_pair(text + 14, seconds / 60 % 60);
  put_pair(text + 17, seconds % 60);
  std::size_t size = 19;
  if (micros != 0) {
    put_pair(text + 20, micros / 10000);
    put_pair(text + 22, micros / 100);
    put_pair(text + 24, micros);
    for (size = 26; text[size - 1] == '0';) --size;
  }
  text[size] = 'Z';
  return text + size + 1;
}

void append_time(std::string& out, Timestamp time) {
  char text[kMaxTimeBytes];
  out.append(text, put_time(text, time) - text);
}

std::string format_time(Timestamp time) {
  std::string text;
  append_time(text, time);
  return text;
}

}  // namespace weir
