#pragma once

#include "operators/aggregate/aggregate.h"
#include "operators/core/keyed_operator.h"

namespace weir::operators {

struct HistoryCall;

struct HistoryStep {
  const Value* const* args;  // Null where one was left out.
  std::size_t row = 0;
  Timestamp time = 0;
  AggregateContext context;

  Value arg(std::size_t index) const { return args[index] ? args[index][row] : Value(); }
};

// What one history function remembers of one key.
class Memory {
 public:
  virtual ~Memory() = default;
  // The result may point into the memory, until the next step.
  virtual Value step(const HistoryStep& step) = 0;
  virtual void save(ByteWriter& out) const = 0;
  virtual void load(ByteReader& in) = 0;
};

struct HistoryFunction {
  enum class Kind { Any, Count, Duration };  // A count or a duration is a constant.
  struct Parameter {
    std::string_view name;
    Kind kind = Kind::Any;
  };
  std::string_view name;
  std::size_t required = 0;
  std::vector<Parameter> parameters;
  std::unique_ptr<Memory> (*make)() = nullptr;
};
std::span<const HistoryFunction> history_functions();
const HistoryFunction* find_history_function(std::string_view name);

// How far back an aggregate looks from the current row.
struct Frame {
  bool by_time = false;
  std::optional<std::int64_t> preceding;
};

// A history function with an argument or null for each parameter, or else an aggregate over a frame.
struct HistoryCall {
  const HistoryFunction* function = nullptr;
  Exprs args;
  AggregateCall aggregate;
  Frame frame;
  ColumnId output = 0;

  std::string describe(const ColumnNames& names) const;
};

// Adds a column for each call. Takes rows in time order.
OperatorPtr make_history(Keying keying, std::vector<HistoryCall> calls);

}  // namespace weir::operators
