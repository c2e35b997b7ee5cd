#pragma once

#include <algorithm>

#include "data/json.h"
#include "operators/aggregate/numeric_states.h"
#include "operators/aggregate/ranked_numbers.h"

// Aggregates that pick or keep values of any type.
namespace weir::operators {

// Whether `a` replaces `best`. Text that spells a number is that number, and a number beats what is not one,
// so a sensor that says "error" once does not become the day's maximum.
template <bool kMax>
bool beats(Value a, Value best) {
  if (a.is(Type::Float) && best.is(Type::Float)) {
    return kMax ? a.as_float() > best.as_float() : a.as_float() < best.as_float();
  }
  if (a.is_null() || best.is_null()) return !a.is_null();
  const Value number = to_number(a), best_number = to_number(best);
  if (number.is_null() != best_number.is_null()) return best_number.is_null();
  const int sign = number.is_null() ? order(a, best) : order(number, best_number);
  return kMax ? sign > 0 : sign < 0;
}

template <bool kMax>
struct Extreme {
  OwnedValue best;

  void offer(Value value) {
    if (value.is(Type::Float) && best.get().is(Type::Float)) {
      // Without a branch, which would often be mispredicted in a small group.
      const double held = best.get().as_float();
      return best.assign(
          Value::real(kMax ? std::max(held, value.as_float()) : std::min(held, value.as_float())));
    }
    if (beats<kMax>(value, best.get())) best.assign(value);
  }
  void add(const Sample& sample, AggregateContext&) { offer(sample.x); }
  void merge(const Extreme& later) { offer(later.best.get()); }
  Value result(double, AggregateContext&) const { return best.get(); }
  void save(ByteWriter& out) const { write_value(out, best.get()); }
  void load(ByteReader& in) { best.assign(read_value(in)); }
};

// The value of the row that Rule ranks highest.
template <typename Rule>
struct Pick {
  OwnedValue value, rank;

  void offer(Value candidate, Value its_rank) {
    if (!Rule::replaces(its_rank, rank.get())) return;
    value.assign(candidate);
    rank.assign(its_rank);
  }
  void add(const Sample& sample, AggregateContext&) { offer(sample.x, Rule::rank(sample)); }
  void merge(const Pick& later) { offer(later.value.get(), later.rank.get()); }
  Value result(double, AggregateContext&) const { return value.get(); }
  void save(ByteWriter& out) const {
    write_value(out, value.get());
    write_value(out, rank.get());
  }
  void load(ByteReader& in) {
    value.assign(read_value(in));
    rank.assign(read_value(in));
  }
};

template <bool kMax>
struct ByArgument {
  static Value rank(const Sample& sample) { return sample.x.is_null() ? Value() : sample.y; }
  static bool replaces(Value rank, Value best) { return beats<kMax>(rank, best); }
};

template <bool kLast, bool kSkipNulls>
struct ByTime {
  static Value rank(const Sample& sample) {
    return kSkipNulls && sample.x.is_null() ? Value() : Value::time(sample.time);
  }
  static bool replaces(Value rank, Value best) {
    if (rank.is_null() || best.is_null()) return !rank.is_null();
    return kLast ? rank.as_int() >= best.as_int() : rank.as_int() < best.as_int();
  }
};

struct Kept {
  mutable std::vector<OwnedValue> values;

  void keep(Value value, AggregateContext& context) {
    if (values.size() < kMaxKeptValues) {
      values.emplace_back(value);
    } else {
      ++context.counters.dropped;
    }
  }
  std::size_t kept() const { return values.size(); }
  void merge(const Kept& later) { values.insert(values.end(), later.values.begin(), later.values.end()); }
  void save(ByteWriter& out) const {
    out.varint(values.size());
    for (const OwnedValue& value : values) write_value(out, value.get());
  }
  void load(ByteReader& in) {
    for (std::size_t left = in.count(); left > 0; --left) values.emplace_back(read_value(in));
  }
};

struct Array : Kept {
  void add(const Sample& sample, AggregateContext& context) { keep(sample.x, context); }
  Value result(double, AggregateContext& context) const {
    if (values.empty()) return {};
    std::string text;
    for (const OwnedValue& value : values) {
      text += text.empty() ? '[' : ',';
      append_json(text, value.get());
    }
    return Value::json(context.arena.copy(text += ']'));
  }
};

// Keeps each separator with the text that follows it.
struct Joined : Kept {
  void add(const Sample& sample, AggregateContext& context) {
    if (sample.x.is_null()) return;
    keep(sample.y, context);
    keep(sample.x, context);
  }
  Value result(double, AggregateContext& context) const {
    if (values.empty()) return {};
    std::string text;
    for (std::size_t i = 1; i < values.size(); ++i) append_text(text, values[i].get());
    return Value::text(context.arena.copy(text));
  }
};

// Of the commonest values, the one that came first.
struct Mode : Kept {
  void add(const Sample& sample, AggregateContext& context) {
    if (!sample.x.is_null()) keep(sample.x, context);
  }
  Value result(double, AggregateContext&) const {
    const auto less = [](Value a, Value b) { return order(a, b) < 0; };
    std::map<Value, std::size_t, decltype(less)> counts;
    for (const OwnedValue& value : values) ++counts[value.get()];
    const auto commonest = std::max_element(
        values.begin(), values.end(),
        [&](const OwnedValue& a, const OwnedValue& b) { return counts[a.get()] < counts[b.get()]; });
    return commonest == values.end() ? Value() : commonest->get();
  }
};

// The value `parameter` rows after the first, or before the last.
template <bool kFromLast>
struct Nth : Kept {
  void add(const Sample& sample, AggregateContext& context) {
    const bool full = static_cast<double>(values.size()) > sample.parameter;
    if (full && kFromLast) values.erase(values.begin());
    if (!full || kFromLast) keep(sample.x, context);
  }
  Value result(double parameter, AggregateContext&) const {
    const auto offset = static_cast<std::size_t>(parameter);
    return offset < values.size() ? values[kFromLast ? values.size() - 1 - offset : offset].get() : Value();
  }
};

// `nth` gives the number of a rank, counted from 0.
template <bool kInterpolate, typename NumberAt>
Value quantile_of(std::size_t size, double fraction, NumberAt nth) {
  if (size == 0) return {};
  const auto count = static_cast<double>(size);
  const auto at = [&](double rank) { return nth(static_cast<std::size_t>(rank)); };
  if (!kInterpolate) return at(std::max(1.0, count - std::floor(count - count * fraction)) - 1);
  const double position = (count - 1) * fraction, below = at(std::floor(position)).as_number();
  return Value::real(below +
                     (at(std::ceil(position)).as_number() - below) * (position - std::floor(position)));
}

template <bool kInterpolate>
struct Quantile : Kept {
  struct Moving {
    RankedNumbers numbers;

    void add(const Quantile& pane) {
      for (const OwnedValue& value : pane.values) numbers.add(value.get());
    }
    void remove(const Quantile& pane) {
      for (const OwnedValue& value : pane.values) numbers.remove(value.get());
    }
    Value result(double fraction) {
      return quantile_of<kInterpolate>(numbers.size(), fraction,
                                       [this](std::size_t rank) { return numbers.at(rank); });
    }
  };

  void add(const Sample& sample, AggregateContext& context) {
    const Value number = number_or_count(sample.x, context.counters.unusable);
    if (!number.is_null()) keep(number, context);
  }
  // A window asks once. A running total asks after every row, and then it pays to keep the values ranked.
  Value result(double fraction, AggregateContext&) const {
    constexpr std::size_t kFewestRanked = 128;
    if (values.size() < kFewestRanked || !std::exchange(was_asked_, true))
      return quantile_of<kInterpolate>(values.size(), fraction,
                                       [this](std::size_t rank) { return select(rank); });
    if (!ranked_) ranked_ = std::make_unique<Moving>();
    for (std::size_t i = ranked_->numbers.size(); i < values.size(); ++i)
      ranked_->numbers.add(values[i].get());
    return ranked_->result(fraction);
  }
  void load(ByteReader& in) {
    Kept::load(in);
    if (!std::ranges::all_of(values, &Value::is_number, &OwnedValue::get)) in.fail();
  }

 private:
  Value select(std::size_t rank) const {
    const auto place = values.begin() + static_cast<std::ptrdiff_t>(rank);
    std::ranges::nth_element(values, place, NumberOrder(), &OwnedValue::get);
    return place->get();
  }

  mutable std::unique_ptr<Moving> ranked_;  // The first of `values`.
  mutable bool was_asked_ = false;
};

struct Median : Quantile<true> {
  struct Moving : Quantile::Moving {
    Value result(double) { return Quantile::Moving::result(0.5); }
  };
  Value result(double, AggregateContext& context) const { return Quantile::result(0.5, context); }
};

}  // namespace weir::operators
