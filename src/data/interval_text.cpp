#include "data/interval_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace weir {
namespace {

constexpr double kMaxMonths = 10'000 * 12;

int months_in(std::string_view unit) {
  if (unit.size() > 1 && unit.ends_with('s')) unit.remove_suffix(1);
  if (unit == "month" || unit == "mon" || unit == "mo") return 1;
  if (unit == "quarter") return 3;
  if (unit == "year" || unit == "yr" || unit == "y") return 12;
  return unit == "decade" ? 120 : 0;
}

std::optional<double> take_amount(std::string_view& rest) {
  double amount = 0;
  const auto [end, error] = std::from_chars(rest.begin(), rest.end(), amount, std::chars_format::fixed);
  if (error != std::errc{} || !(amount >= 0)) return std::nullopt;
  rest = trim({end, rest.end()});
  return amount;
}

// The ":mm[:ss]" after a number of hours, in microseconds.
std::optional<double> take_clock(std::string_view& rest) {
  double micros = 0;
  for (const Micros unit : {kMinute, kSecond}) {
    if (!rest.starts_with(':')) break;
    rest.remove_prefix(1);
    const std::optional<double> amount = take_amount(rest);
    if (!amount || *amount >= 60) return std::nullopt;
    micros += *amount * static_cast<double>(unit);
  }
  return micros;
}

}  // namespace

Value bounded_interval(double micros, double months) {
  if (!(std::abs(micros) <= static_cast<double>(kMaxDuration) && std::abs(months) <= kMaxMonths)) return {};
  const double whole = std::trunc(months);
  return Value::interval(std::llround(micros + (months - whole) * 30 * kDay),
                         static_cast<std::int32_t>(whole));
}

Value parse_interval(std::string_view text) {
  const std::string lowered = to_lower(trim(text));
  std::string_view rest = lowered;
  double micros = 0, months = 0, sign = 1;
  do {
    if (rest.starts_with('-') || rest.starts_with('+')) {
      sign = rest.front() == '-' ? -1 : 1;
      rest.remove_prefix(1);
    }
    const std::optional<double> amount = take_amount(rest);
    if (!amount) return {};
    if (rest.starts_with(':')) {
      const std::optional<double> clock = take_clock(rest);
      if (!clock || !rest.empty()) return {};
      return bounded_interval(micros + sign * (*amount * kHour + *clock), months);
    }
    const std::string_view unit = rest.substr(0, rest.find_first_of("0123456789. +-"));
    const std::optional<Micros> length = parse_duration(std::string("1").append(unit));
    if (!length && months_in(unit) == 0) return {};
    micros += sign * *amount * static_cast<double>(length.value_or(0));
    months += sign * *amount * months_in(unit);
    rest.remove_prefix(unit.size());
    if (rest.starts_with(' ')) sign = 1;  // In "-1h30m" the sign covers both parts.
    rest = trim(rest);
  } while (!rest.empty());
  return bounded_interval(micros, months);
}

void append_interval(std::string& out, Value interval) {
  const std::size_t start = out.size();
  const auto append_part = [&](std::int64_t amount, std::string_view unit) {
    if (amount != 0) out += fmt::format("{} {}{} ", amount, unit, std::abs(amount) == 1 ? "" : "s");
  };
  append_part(interval.months() / 12, "year");
  append_part(interval.months() % 12, "month");
  append_part(interval.as_int() / kDay, "day");
  const Micros clock = std::abs(interval.as_int() % kDay);
  if (clock == 0 && out.size() > start) return out.pop_back();
  out += fmt::format("{}{:02}:{:02}:{:02}.{:06}", interval.as_int() < 0 ? "-" : "", clock / kHour,
                     clock / kMinute % 60, clock / kSecond % 60, clock % kSecond);
  out.erase(out.find_last_not_of('0') + 1);
  if (out.back() == '.') out.pop_back();
}

}  // namespace weir
