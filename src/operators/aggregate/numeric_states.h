#pragma once

#include "base/stored_ranges.h"
#include "data/convert.h"
#include "operators/aggregate/aggregator_of.h"

// Aggregates that fold numbers into a few fields.
namespace weir::operators {

inline Value number_or_count(Value value, std::uint64_t& unusable) {
  const Value number = to_number(value);
  if (number.is_null() && !value.is_null()) ++unusable;
  return number;
}

// Stores a State made only of 8-byte numbers as it lies in memory.
template <typename State>
struct StoredAsWords {
  void save(ByteWriter& out) const {
    out.text({reinterpret_cast<const char*>(static_cast<const State*>(this)), sizeof(State)});
  }
  void load(ByteReader& in) {
    static_assert(std::is_trivially_copyable_v<State> && sizeof(State) % 8 == 0);
    const std::string_view bytes = in.text();
    if (bytes.size() != sizeof(State)) return in.fail();
    std::memcpy(static_cast<State*>(this), bytes.data(), sizeof(State));
    if (!static_cast<const State*>(this)->is_sound()) in.fail();
  }
};

struct Count : StoredAsWords<Count> {
  static constexpr bool kCountsOnly = true;
  std::int64_t count = 0;

  void add(const Sample& sample, AggregateContext&) { count += sample.x.is_null() ? 0 : 1; }
  bool is_sound() const { return is_tally(count); }
  void merge(const Count& later) { count += later.count; }
  Value result(double, AggregateContext&) const { return Value::integer(count); }
};

// Integers add exactly until they would overflow, and then go on as floats.
struct Sum : StoredAsWords<Sum> {
  std::int64_t count = 0;
  std::int64_t whole = 0;
  double rest = 0;
  std::int32_t inexact = 0;
  std::int32_t of_durations = 0;

  void add(const Sample& sample, AggregateContext& context) {
    const Value number = to_number(sample.x);
    if (number.is_null()) return add_other(sample.x, context);
    ++count;
    if (number.is(Type::Int)) return add_whole(number.as_int());
    rest += number.as_float();
    inexact = 1;
  }
  void add_other(Value value, AggregateContext& context) {
    if (!value.is(Type::Interval) || value.months() != 0) {
      context.counters.unusable += value.is_null() ? 0 : 1;
      return;
    }
    ++count;
    of_durations = 1;
    add_whole(value.as_int());
  }
  void add_whole(std::int64_t number) {
    if (std::int64_t sum = 0; !__builtin_add_overflow(whole, number, &sum)) {
      whole = sum;
    } else {
      rest += static_cast<double>(number);
      inexact = 1;
    }
  }
  void merge(const Sum& later) {
    count += later.count;
    rest += later.rest;
    inexact |= later.inexact;
    of_durations |= later.of_durations;
    add_whole(later.whole);
  }
  bool is_sound() const { return is_tally(count); }
  Value duration(Micros micros) const {
    return inexact || micros < -kMaxDuration || micros > kMaxDuration ? Value() : Value::interval(micros);
  }
  double total() const { return rest + static_cast<double>(whole); }
  Value result(double, AggregateContext&) const {
    if (count == 0) return {};
    if (of_durations) return duration(whole);
    return inexact ? Value::real(total()) : Value::integer(whole);
  }
};

struct Average : Sum {
  Value result(double, AggregateContext&) const {
    if (of_durations && count > 0) return duration(whole / count);
    return count == 0 ? Value() : Value::real(total() / static_cast<double>(count));
  }
};

// Means and centred sums of products, which stay accurate when the values are large and close together.
struct Moments : StoredAsWords<Moments> {
  double count = 0, mean_x = 0, mean_y = 0, xx = 0, yy = 0, xy = 0;

  static bool is_sound() { return true; }  // Floats do not overflow.
  void merge(const Moments& later) {
    if (later.count == 0) return;
    const double dx = later.mean_x - mean_x, dy = later.mean_y - mean_y;
    const double share = later.count / (count + later.count), weight = count * share;
    xx += later.xx + dx * dx * weight;
    yy += later.yy + dy * dy * weight;
    xy += later.xy + dx * dy * weight;
    mean_x += dx * share;
    mean_y += dy * share;
    count += later.count;
  }
  void add_point(Value x, Value y) {
    if (!x.is_null() && !y.is_null()) merge({{}, 1, x.as_number(), y.as_number()});
  }
};

template <bool kOfSample, bool kRoot>
struct Spread : Moments {
  void add(const Sample& sample, AggregateContext& context) {
    add_point(number_or_count(sample.x, context.counters.unusable), Value::integer(0));
  }
  Value result(double, AggregateContext&) const {
    const double freedom = count - (kOfSample ? 1 : 0);
    if (freedom <= 0) return {};
    return Value::real(kRoot ? std::sqrt(xx / freedom) : xx / freedom);
  }
};

enum class Fit { Slope, Intercept, Correlation };

// The dependent variable comes first, as in regr_slope(y, x). A time counts as its epoch seconds.
template <Fit kFit>
struct Regression : Moments {
  void add(const Sample& sample, AggregateContext& context) {
    const Value x = sample.y.is(Type::Time) ? Value::real(static_cast<double>(sample.y.as_int()) / kSecond)
                                            : number_or_count(sample.y, context.counters.unusable);
    add_point(x, number_or_count(sample.x, context.counters.unusable));
  }
  Value result(double, AggregateContext&) const {
    if (xx == 0 || (kFit == Fit::Correlation && yy == 0)) return {};
    if (kFit == Fit::Correlation) return Value::real(xy / std::sqrt(xx * yy));
    return Value::real(kFit == Fit::Slope ? xy / xx : mean_y - xy / xx * mean_x);
  }
};

// Each value holds until the next one, and the last until the end of its time window.
struct TimeWeighted : StoredAsWords<TimeWeighted> {
  Timestamp first_time = kNever, last_time = 0;
  double last = 0, area = 0;

  void add(const Sample& sample, AggregateContext& context) {
    const Value number = number_or_count(sample.x, context.counters.unusable);
    if (!number.is_null()) merge({{}, sample.time, sample.time, number.as_number()});
  }
  bool is_sound() const { return (first_time == kNever || is_moment(first_time)) && is_moment(last_time); }
  void merge(const TimeWeighted& later) {
    if (later.first_time == kNever) return;
    area +=
        later.area + (first_time == kNever ? 0 : last * static_cast<double>(later.first_time - last_time));
    first_time = std::min(first_time, later.first_time);
    last_time = later.last_time;
    last = later.last;
  }
  Value result(double, AggregateContext& context) const {
    if (first_time == kNever) return {};
    const Timestamp end = std::max(last_time, context.window_end);
    if (end == first_time) return Value::real(last);
    return Value::real((area + last * static_cast<double>(end - last_time)) /
                       static_cast<double>(end - first_time));
  }
};

template <bool kAll>
struct Truth : StoredAsWords<Truth<kAll>> {
  std::int64_t trues = 0, falses = 0;

  void add(const Sample& sample, AggregateContext& context) {
    if (const std::optional<bool> truth = to_bool(sample.x)) {
      ++(*truth ? trues : falses);
    } else if (!sample.x.is_null()) {
      ++context.counters.unusable;
    }
  }
  bool is_sound() const { return is_tally(trues) && is_tally(falses); }
  void merge(const Truth& later) {
    trues += later.trues;
    falses += later.falses;
  }
  Value result(double, AggregateContext&) const {
    return trues + falses == 0 ? Value() : Value::boolean(kAll ? falses == 0 : trues > 0);
  }
};

struct CountIf : Truth<false> {
  Value result(double, AggregateContext&) const {
    return trues + falses == 0 ? Value() : Value::integer(trues);
  }
};

}  // namespace weir::operators
