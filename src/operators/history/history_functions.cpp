#include "base/stored_ranges.h"
#include "operators/aggregate/numeric_states.h"
#include "operators/history/history.h"

namespace weir::operators {
namespace {

class Lag final : public Memory {
 public:
  Value step(const HistoryStep& step) override {
    const auto distance = static_cast<std::size_t>(step.arg(1).is_null() ? 1 : step.arg(1).as_int());
    if (distance == 0) return step.arg(0);
    if (ring_.size() < distance) {
      ring_.emplace_back(step.arg(0));
      return step.arg(2);
    }
    const Value old = step.context.arena.copy(ring_[oldest_].get());
    ring_[oldest_].assign(step.arg(0));
    oldest_ = (oldest_ + 1) % ring_.size();
    return old;
  }
  void save(ByteWriter& out) const override {
    out.varint(ring_.size());
    for (std::size_t i = 0; i < ring_.size(); ++i)
      write_value(out, ring_[(oldest_ + i) % ring_.size()].get());
  }
  void load(ByteReader& in) override {
    for (std::size_t left = in.count(); left > 0; --left) ring_.emplace_back(read_value(in));
  }

 private:
  std::vector<OwnedValue> ring_;
  std::size_t oldest_ = 0;
};

// One value, and when it was set.
class LastValue : public Memory {
 public:
  void save(ByteWriter& out) const override {
    write_value(out, value_.get());
    out.fixed(time_);
  }
  void load(ByteReader& in) override {
    value_.assign(read_value(in));
    time_ = read_moment(in, kNever);
  }

 protected:
  bool is_first_row() const { return time_ == kNever; }
  Value remembered() const { return value_.get(); }
  void remember(Value value, Timestamp time) {
    value_.assign(value);
    time_ = time;
  }
  Micros age(Timestamp now) const { return now - time_; }

 private:
  OwnedValue value_;
  Timestamp time_ = kNever;
};

class Latest final : public LastValue {
  Value step(const HistoryStep& step) override {
    if (!step.arg(0).is_null()) remember(step.arg(0), step.time);
    return remembered();
  }
};

class RowNumber final : public LastValue {
  Value step(const HistoryStep& step) override {
    remember(Value::integer(remembered().as_int() + 1), step.time);
    return remembered();
  }
  void load(ByteReader& in) override {
    LastValue::load(in);
    if (!is_tally(remembered().as_int())) in.fail();
  }
};

class Changed final : public LastValue {
  Value step(const HistoryStep& step) override {
    const bool changed = is_first_row() || order(step.arg(0), remembered()) != 0;
    if (changed) remember(step.arg(0), step.time);
    return Value::boolean(changed);
  }
};

Value difference(Value a, Value b) {
  std::int64_t exact = 0;
  if (a.is(Type::Int) && b.is(Type::Int) && !__builtin_sub_overflow(a.as_int(), b.as_int(), &exact)) {
    return Value::integer(exact);
  }
  return a.is_null() || b.is_null() ? Value() : Value::real(a.as_number() - b.as_number());
}

class Deadband final : public LastValue {
  Value step(const HistoryStep& step) override {
    const Value x = number_or_count(step.arg(0), step.context.counters.unusable);
    const Value band = number_or_count(step.arg(1), step.context.counters.unusable);
    const Value move = difference(x, remembered());
    const bool moved =
        move.is_null() ? !x.is_null() : !band.is_null() && std::abs(move.as_number()) > band.as_number();
    const bool passes =
        is_first_row() || moved || (!step.arg(2).is_null() && age(step.time) >= step.arg(2).as_int());
    if (passes) remember(x.is_null() ? remembered() : x, step.time);
    return Value::boolean(passes);
  }
};

class CounterDelta final : public LastValue {
  Value step(const HistoryStep& step) override {
    const Value x = number_or_count(step.arg(0), step.context.counters.unusable);
    if (x.is_null()) return {};
    const Value before = remembered(), rise = difference(x, before);
    remember(x, step.time);
    if (rise.is_null() || rise.as_number() >= 0) return rise;
    const Value wrap = number_or_count(step.arg(1), step.context.counters.unusable);
    return wrap.is_null() ? x : difference(wrap, difference(before, x));
  }
};

template <typename T>
std::unique_ptr<Memory> make() {
  return std::make_unique<T>();
}

}  // namespace

std::span<const HistoryFunction> history_functions() {
  using Kind = HistoryFunction::Kind;
  static const std::vector<HistoryFunction> functions = {
      {"lag", 1, {{"x"}, {"offset", Kind::Count}, {"default"}}, make<Lag>},
      {"latest", 1, {{"x"}}, make<Latest>},
      {"row_number", 0, {}, make<RowNumber>},
      {"changed", 1, {{"x"}}, make<Changed>},
      {"deadband", 2, {{"x"}, {"band"}, {"heartbeat", Kind::Duration}}, make<Deadband>},
      {"counter_delta", 1, {{"x"}, {"wrap"}}, make<CounterDelta>},
  };
  return functions;
}

const HistoryFunction* find_history_function(std::string_view name) {
  for (const HistoryFunction& function : history_functions()) {
    if (function.name == name) return &function;
  }
  return nullptr;
}

}  // namespace weir::operators
