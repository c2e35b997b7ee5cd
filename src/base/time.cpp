#include "base/time.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ctime>

#include "base/text.h"

namespace weir {
namespace {

struct Unit {
  Micros length;
  std::string_view symbol, abbreviation, word;
};

constexpr Unit kUnits[] = {{7 * kDay, "w", "wk", "week"},   {kDay, "d", "dy", "day"},
                           {kHour, "h", "hr", "hour"},      {kMinute, "m", "min", "minute"},
                           {kSecond, "s", "sec", "second"}, {kMillisecond, "ms", "msec", "millisecond"},
                           {1, "us", "usec", "microsecond"}};

std::optional<Micros> unit_length(std::string_view name) {
  const std::string_view singular = name.ends_with('s') ? name.substr(0, name.size() - 1) : name;
  for (const Unit& unit : kUnits) {
    if (name == unit.symbol || singular == unit.abbreviation || singular == unit.word) return unit.length;
  }
  return std::nullopt;
}

std::int64_t read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec / 1000;
}

}  // namespace

Timestamp wall_now() { return read_clock(CLOCK_REALTIME); }
Instant monotonic_now() { return read_clock(CLOCK_MONOTONIC); }

std::optional<Micros> parse_duration(std::string_view text) {
  const std::string lowered = to_lower(trim(text));
  std::string_view rest = lowered;
  double total = 0;
  do {
    double amount = 0;
    const auto [end, error] = std::from_chars(rest.begin(), rest.end(), amount, std::chars_format::fixed);
    if (error != std::errc{} || !(amount >= 0)) return std::nullopt;
    rest = trim({end, rest.end()});
    const std::size_t letters = std::min(rest.find_first_of("0123456789. "), rest.size());
    const std::optional<Micros> unit = unit_length(rest.substr(0, letters));
    if (!unit) return std::nullopt;
    total += amount * static_cast<double>(*unit);
    rest = trim(rest.substr(letters));
  } while (!rest.empty());
  if (total > static_cast<double>(kMaxDuration)) return std::nullopt;
  return std::llround(total);
}

std::string format_duration(Micros duration) {
  if (duration == 0) return "0s";
  const Unit* unit = std::find_if(std::begin(kUnits) + 1, std::end(kUnits),
                                  [&](const Unit& each) { return duration % each.length == 0; });
  return std::to_string(duration / unit->length).append(unit->symbol);
}

}  // namespace weir
