#pragma once

#include <memory>
#include <span>
#include <string>

#include "operators/core/operator.h"

namespace weir::operators {

// One aggregate's arguments over a batch.
struct AggregateInput {
  const Value* x = nullptr;
  const Value* y = nullptr;
  const Value* filter = nullptr;
  const Value* times = nullptr;
};

struct AggregateContext {
  Arena& arena;
  Counters& counters;
  Timestamp window_end = kLongAgo;
};

// One aggregate's result over blocks that come and go, kept up without merging them all again.
class MovingTotal {
 public:
  virtual ~MovingTotal() = default;
  virtual void add(const char* block) = 0;
  virtual void remove(const char* block) = 0;
  virtual Value result() = 0;
};

// Works on states that lie at one offset in blocks of memory which an AggregateSet owns.
class Aggregator {
 public:
  virtual ~Aggregator() = default;

  virtual std::size_t size() const = 0;
  virtual void create(char* state) const = 0;
  virtual void destroy(char* state) const = 0;
  // Adds row `first + i` to blocks[i], unless that is null.
  virtual void add(std::span<char* const> blocks, std::size_t offset, const AggregateInput& input,
                   std::size_t first, AggregateContext& context) const = 0;
  // `later` holds rows that came after those of `state`.
  virtual void merge(char* state, const char* later) const = 0;
  // How many values it keeps.
  virtual std::size_t kept(const char* /*state*/) const { return 0; }
  virtual Value result(char* state, AggregateContext& context) const = 0;
  // Null if it has none.
  virtual std::unique_ptr<MovingTotal> make_moving(std::size_t /*offset*/) const { return nullptr; }
  virtual void save(const char* state, ByteWriter& out) const = 0;
  virtual void load(char* state, ByteReader& in) const = 0;
};

struct AggregateFunction {
  enum class Parameter { None, Fraction, Offset };  // A constant after the arguments.
  std::string_view name;
  int arguments = 1;
  std::unique_ptr<Aggregator> (*make)(double parameter, bool distinct) = nullptr;
  Parameter parameter = Parameter::None;
  bool keeps_values = false;  // Its state grows with its input.
  bool needs_order = false;
};

std::span<const AggregateFunction> aggregate_functions();
const AggregateFunction* find_aggregate(std::string_view name);

struct AggregateCall {
  const AggregateFunction* function = nullptr;
  Exprs args;
  ExprPtr filter;
  bool distinct = false;
  double parameter = 0;

  std::string describe(const ColumnNames& names) const;
};

// Most values that median, array_agg or DISTINCT keeps for one group.
inline constexpr std::size_t kMaxKeptValues = 10'000'000;

}  // namespace weir::operators
