#pragma once

#include <map>
#include <new>

#include "base/stored_ranges.h"
#include "operators/aggregate/aggregate.h"
#include "operators/core/key.h"

namespace weir::operators {

// What a State's add() is given.
struct Sample {
  Value x;
  Value y;
  Timestamp time = 0;
  double parameter = 0;
};

template <typename State>
concept CountsOnly = requires { State::kCountsOnly; };
template <typename State>
concept Moves = std::is_class_v<typename State::Moving>;

// Keeps the first sample of each value, and applies State to them for the result.
template <typename State>
struct Distinct {
  struct First {
    std::uint64_t rank = 0;
    Timestamp time = 0;
  };
  std::map<std::string, First, std::less<>> seen;

  struct MovingCount {
    std::map<std::string, std::size_t> holders;

    void add(const Distinct& pane) {
      for (const auto& [key, first] : pane.seen) ++holders[key];
    }
    void remove(const Distinct& pane) {
      for (const auto& [key, first] : pane.seen) {
        if (const auto found = holders.find(key); --found->second == 0) holders.erase(found);
      }
    }
    Value result(double) const { return Value::integer(std::ssize(holders)); }
  };
  using Moving = std::conditional_t<CountsOnly<State>, MovingCount, void>;

  void add(const Sample& sample, AggregateContext& context) {
    if (sample.x.is_null()) return;
    const std::string_view key = encode_key(sample.x, context.arena);
    if (seen.contains(key)) return;
    if (seen.size() >= kMaxKeptValues) {
      ++context.counters.dropped;
      return;
    }
    seen.emplace(key, First{seen.size(), sample.time});
  }
  std::size_t kept() const { return seen.size(); }
  void merge(const Distinct& later) {
    for (const auto* entry : later.in_order())
      seen.emplace(entry->first, First{seen.size(), entry->second.time});
  }
  Value result(double parameter, AggregateContext& context) const {
    if constexpr (CountsOnly<State>) return Value::integer(static_cast<std::int64_t>(seen.size()));
    State state;
    for (const auto* entry : in_order()) {
      ByteReader key(entry->first);
      state.add({read_value(key), {}, entry->second.time, parameter}, context);
    }
    return context.arena.copy(state.result(parameter, context));
  }
  void save(ByteWriter& out) const {
    out.varint(seen.size());
    for (const auto* entry : in_order()) {
      out.text(entry->first);
      out.fixed(entry->second.time);
    }
  }
  void load(ByteReader& in) {
    for (std::size_t left = in.count(); left > 0; --left) {
      const std::string_view key = in.text();
      seen.emplace(key, First{seen.size(), read_moment(in)});
    }
  }

 private:
  auto in_order() const {
    std::vector<const typename decltype(seen)::value_type*> entries(seen.size());
    for (const auto& entry : seen) entries[entry.second.rank] = &entry;
    return entries;
  }
};

// Makes an Aggregator of a State with add, merge, result, save and load, so that add is inlined into the loop
// over rows. One that keeps its values may have a class Moving, with add, remove and result.
template <typename State>
class AggregatorOf final : public Aggregator {
 public:
  explicit AggregatorOf(double parameter) : parameter_(parameter) {}

  std::size_t size() const override { return (sizeof(State) + 7) / 8 * 8; }
  void create(char* state) const override { new (state) State(); }
  void destroy(char* state) const override { at(state).~State(); }
  void add(std::span<char* const> blocks, std::size_t offset, const AggregateInput& input, std::size_t first,
           AggregateContext& context) const override {
    for (std::size_t i = 0, row = first; i < blocks.size(); ++i, ++row) {
      if (!blocks[i] || (input.filter && !input.filter[row].is_true())) continue;
      at(blocks[i] + offset)
          .add({input.x[row], input.y[row], input.times[row].as_int(), parameter_}, context);
    }
  }
  void merge(char* state, const char* later) const override { at(state).merge(at(later)); }
  std::size_t kept([[maybe_unused]] const char* state) const override {
    if constexpr (requires { at(state).kept(); }) return at(state).kept();
    return 0;
  }
  Value result(char* state, AggregateContext& context) const override {
    return at(state).result(parameter_, context);
  }
  std::unique_ptr<MovingTotal> make_moving([[maybe_unused]] std::size_t offset) const override {
    if constexpr (Moves<State>) return std::make_unique<MovingOf<typename State::Moving>>(offset, parameter_);
    return nullptr;
  }
  void save(const char* state, ByteWriter& out) const override { at(state).save(out); }
  void load(char* state, ByteReader& in) const override { at(state).load(in); }

 private:
  template <typename Moving>
  class MovingOf final : public MovingTotal {
   public:
    MovingOf(std::size_t offset, double parameter) : offset_(offset), parameter_(parameter) {}
    void add(const char* block) override { moving_.add(at(block + offset_)); }
    void remove(const char* block) override { moving_.remove(at(block + offset_)); }
    Value result() override { return moving_.result(parameter_); }

   private:
    std::size_t offset_;
    double parameter_;
    Moving moving_;
  };

  static State& at(char* state) { return *std::launder(reinterpret_cast<State*>(state)); }
  static const State& at(const char* state) { return *std::launder(reinterpret_cast<const State*>(state)); }

  double parameter_;
};

// Null if DISTINCT is asked for: it means nothing for State.
template <typename State>
std::unique_ptr<Aggregator> make_plain(double parameter, bool distinct) {
  return distinct ? nullptr : std::make_unique<AggregatorOf<State>>(parameter);
}

template <typename State>
std::unique_ptr<Aggregator> make_or_distinct(double parameter, bool distinct) {
  if (distinct) return std::make_unique<AggregatorOf<Distinct<State>>>(parameter);
  return make_plain<State>(parameter, false);
}

}  // namespace weir::operators
