#include "data/interval_text.h"
#include "data/time_text.h"
#include "expr/calendar.h"
#include "expr/scalar.h"

namespace weir::expr {
namespace {

using enum DatePart::Kind;

// DuckDB's buckets count from Monday 3 January 2000, or by months from that January.
constexpr Timestamp kBucketOrigin = 10'959 * kDay;

struct NamedZone : Zone {
  static Result<NamedZone> compile(std::string_view name, const Expr&) {
    return NamedZone{WEIR_TRY(Zone::named(name))};
  }
};

struct TimeFormat : TimeSpelling {
  static Result<TimeFormat> compile(std::string_view format, const Expr&) {
    WEIR_TRY(check_time_format(format));
    return TimeFormat{{.format = std::string(format)}};
  }
  std::uint64_t cost() const { return format.size(); }
};

std::optional<Time> from_epoch(Number count, Micros unit) {
  Timestamp time = 0;
  if (count.is(Type::Int))
    return __builtin_mul_overflow(count.as_int(), unit, &time) ? std::nullopt : std::optional(Time{time});
  const std::optional<std::int64_t> micros =
      whole_to_integer(std::round(count.as_float() * static_cast<double>(unit)));
  return micros ? std::optional(Time{*micros}) : std::nullopt;
}

// An Interval, or else a Time.
Value to_temporal(Value value) {
  const Value time = to_time(value);
  return time.is_null() ? to_interval(value) : time;
}

std::optional<Micros> epoch_micros(Value value) {
  const Value temporal = to_temporal(value);
  if (temporal.is_null()) return std::nullopt;
  return temporal.is(Type::Time) ? temporal.as_int() : nominal_length(temporal);
}

std::optional<double> epoch(Value value) {
  const std::optional<Micros> micros = epoch_micros(value);
  return micros ? std::optional(static_cast<double>(*micros) / kSecond) : std::nullopt;
}

// From a time to a number, or from a number to a time.
Value epoch_ms(Evaluation& evaluation, Value value) {
  if (const Value count = to_number(value); !count.is_null())
    return detail::result(from_epoch({count}, kMillisecond), evaluation);
  const std::optional<Micros> micros = epoch_micros(value);
  return micros ? Value::integer(*micros / kMillisecond) : evaluation.unusable();
}

std::optional<std::int64_t> epoch_ns(Value value) {
  std::optional<Micros> count = epoch_micros(value);
  return !count || __builtin_mul_overflow(*count, 1000, &*count) ? std::nullopt : count;
}

std::optional<std::int64_t> part_of_value(DatePart::Kind part, Value value) {
  const Value temporal = value.is(Type::Time) ? value : to_temporal(value);
  if (temporal.is(Type::Time)) return part_of(part, temporal.as_int());
  if (temporal.is_null()) return std::nullopt;
  const Micros micros = temporal.as_int();
  if (part < Day) return (micros < 0 ? -1 : 1) * part_of(part, std::abs(micros));
  if (part == Day) return micros / kDay;
  if (part == Month) return temporal.months() % 12;
  return part == Year ? std::optional(temporal.months() / 12) : std::nullopt;
}

template <DatePart::Kind kPart>
std::optional<std::int64_t> part(Value value) {
  return part_of_value(kPart, value);
}

Value date_part(Evaluation& evaluation, const DatePart& part, Value value) {
  if (part.kind == Epoch) return detail::result(epoch(value), evaluation);
  return detail::result(part_of_value(part.kind, value), evaluation);
}

// The boundaries crossed; but DuckDB counts weeks as whole runs of seven dates.
std::int64_t date_diff(const DatePart& part, Time from, Time to) {
  if (part.kind == Week) return (period_number(Day, to.micros) - period_number(Day, from.micros)) / 7;
  return period_number(part.kind, to.micros) - period_number(part.kind, from.micros);
}

// The whole periods that fit between them.
std::int64_t date_sub(const DatePart& part, Time from, Time to) {
  if (to.micros < from.micros) return -date_sub(part, to, from);
  const Timestamp first = period_start(part.kind, 200), second = period_start(part.kind, 201);
  if (part.kind < Month || part.kind > Century) return (to.micros - from.micros) / (second - first);
  std::int64_t months = month_number(to.micros) - month_number(from.micros);
  if (add_months(from.micros, months) > to.micros) --months;
  return months / (month_number(second) - month_number(first));
}

// The third argument is an origin or an offset.
std::optional<Time> time_bucket(Duration width, Time time, std::optional<Value> alignment) {
  const Value given = alignment ? to_temporal(*alignment) : Value::interval(0);
  const bool by_months = width.months() > 0 && width.as_int() == 0;
  if (given.is_null() || !(by_months || (width.months() == 0 && width.as_int() > 0))) return std::nullopt;
  const Timestamp origin = given.is(Type::Time) ? given.as_int() : add_months(kBucketOrigin, given.months());
  const Micros offset = given.is(Type::Time) ? 0 : given.as_int();
  if (!by_months)
    return Time{origin + offset + floor_div(time.micros - offset - origin, width.as_int()) * width.as_int()};
  const std::int64_t buckets =
      floor_div(month_number(time.micros - offset) - month_number(origin), width.months());
  return Time{add_months(0, month_number(origin) + buckets * width.months()) + offset};
}

std::optional<Time> make_date(std::int64_t year, std::int64_t month, std::int64_t day) {
  const std::optional<Timestamp> start = make_day(year, month, day);
  return start ? std::optional(Time{*start}) : std::nullopt;
}

// Microseconds since 1970, or year, month, day, hour, minute and seconds.
std::optional<Time> make_timestamp(Evaluation& evaluation, std::int64_t first, Rest rest) {
  if (rest.empty()) return Time{first};
  std::int64_t month = 0, day = 0, hour = 0, minute = 0;
  double seconds = 0;
  Arena& arena = evaluation.arena();
  if (rest.size() != 5 || !read(rest[0], arena, month) || !read(rest[1], arena, day) ||
      !read(rest[2], arena, hour) || !read(rest[3], arena, minute) || !read(rest[4], arena, seconds))
    return std::nullopt;
  const std::optional<Timestamp> start = make_day(first, month, day);
  if (!start || hour < 0 || hour > 23 || minute < 0 || minute > 59 || seconds < 0 || seconds >= 60)
    return std::nullopt;
  return Time{*start + hour * kHour + minute * kMinute + std::llround(seconds * kSecond)};
}

Value write_time(Evaluation& evaluation, Timestamp time, std::string_view format) {
  std::string& out = Evaluation::buffer();
  append_strftime(out, time, format);
  return evaluation.text(out);
}

// DuckDB takes the time and the format in either order.
Result<ExprPtr> put_format_last(std::vector<ExprPtr>& args) {
  const Value first = args[0]->constant.get();
  if (first.is(Type::Text) && first.as_text().find('%') != std::string_view::npos)
    std::swap(args[0], args[1]);
  return nullptr;
}

Value strftime_of(Evaluation& evaluation, Time time, const TimeFormat& format) {
  return write_time(evaluation, time.micros, format.format);
}

template <bool kCounts>
Value strptime_of(Evaluation& evaluation, std::string_view text, const TimeFormat& format) {
  const std::optional<Timestamp> time = read_time(Value::text(text), format);
  return time ? Value::time(*time) : kCounts ? evaluation.unusable() : Value();
}

template <Micros kMicros, int kMonths = 0>
std::optional<Value> duration_of(double count) {
  const Value interval = bounded_interval(count * kMicros, count * kMonths);
  return interval.is_null() ? std::nullopt : std::optional(interval);
}

}  // namespace

void add_time_functions(Library& library) {
  library.add<epoch>("epoch");
  library.add<epoch_ms>("epoch_ms");
  library.add<epoch_micros>("epoch_us");
  library.add<epoch_ns>("epoch_ns");
  library.add("to_timestamp", [](Number seconds) { return from_epoch(seconds, kSecond); });
  library.add("make_timestamp_ms", [](Number count) { return from_epoch(count, kMillisecond); });
  library.add<make_timestamp>("make_timestamp");
  library.add<make_date>("make_date");
  library.add<date_part>("date_part datepart");
  library.add<part<Microsecond>>("microsecond");
  library.add<part<Millisecond>>("millisecond");
  library.add<part<Second>>("second");
  library.add<part<Minute>>("minute");
  library.add<part<Hour>>("hour");
  library.add<part<Day>>("day dayofmonth");
  library.add<part<Week>>("week weekofyear");
  library.add<part<Month>>("month");
  library.add<part<Quarter>>("quarter");
  library.add<part<Year>>("year");
  library.add<part<DayOfWeek>>("dayofweek weekday");
  library.add<part<IsoDayOfWeek>>("isodow");
  library.add<part<DayOfYear>>("dayofyear");
  library.add<part<IsoYear>>("isoyear");
  library.add("dayname",
              [](Evaluation& evaluation, Time time) { return write_time(evaluation, time.micros, "%A"); });
  library.add("monthname",
              [](Evaluation& evaluation, Time time) { return write_time(evaluation, time.micros, "%B"); });
  library.add("last_day",
              [](Time time) { return Time{add_months(0, month_number(time.micros) + 1) - kDay}; });
  library.add("date_trunc datetrunc", [](const DatePart& part, Time time) {
    return Time{period_start(part.kind, period_number(part.kind, time.micros))};
  });
  library.add<date_diff>("date_diff datediff");
  library.add<date_sub>("date_sub datesub");
  library.add<time_bucket>("time_bucket");
  Function strftime = scalar<strftime_of>();
  strftime.expand = put_format_last;
  library.define("strftime", strftime);
  library.add<strptime_of<true>>("strptime");
  library.add<strptime_of<false>>("try_strptime");
  library.add("timezone", [](const NamedZone& zone, Time time) { return Time{zone.to_local(time.micros)}; });
  library.add("from_timezone",
              [](const NamedZone& zone, Time local) { return Time{zone.from_local(local.micros)}; });
  library.add<duration_of<1>>("to_microseconds");
  library.add<duration_of<kMillisecond>>("to_milliseconds");
  library.add<duration_of<kSecond>>("to_seconds");
  library.add<duration_of<kMinute>>("to_minutes");
  library.add<duration_of<kHour>>("to_hours");
  library.add<duration_of<kDay>>("to_days");
  library.add<duration_of<7 * kDay>>("to_weeks");
  library.add<duration_of<0, 1>>("to_months");
  library.add<duration_of<0, 12>>("to_years");
}

}  // namespace weir::expr
