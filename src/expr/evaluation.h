#pragma once

#include <span>

#include "expr/expr.h"

namespace weir::expr {

// The rows of a batch that are being worked on, in rising order. Results go at those same indexes.
using Rows = std::span<const std::uint32_t>;

// An argument's values. A constant is held once, not once a row.
struct Operand {
  const Value* values = nullptr;
  std::uint32_t row_mask = 0;

  Value operator[](std::uint32_t row) const { return values[row & row_mask]; }
};

// One pass of an expression over a batch: what functions use to get arguments and to make results.
class Evaluation {
 public:
  Evaluation(const Batch& batch, Context context) : batch_(batch), context_(context) {}

  void into(const Expr& expr, Rows rows, Value* out);
  // A call's results go to `scratch`, if that is given.
  Operand operand(const Expr& expr, Rows rows, Value* scratch = nullptr);
  // The first argument that needs room borrows `out`, so read a row's arguments before writing its result.
  std::span<const Operand> operands(const Expr& call, Rows rows, Value* out);
  // Keeps the rows for which it is true. `out` may be the array of `rows`.
  std::size_t keep(const Expr& condition, Rows rows, std::uint32_t* out);

  template <typename T>
  T* per_row() {
    return arena().allocate<T>(batch_.rows);
  }
  std::span<std::uint32_t> copy(Rows rows);
  Arena& arena() const { return context_.arena; }

  // Counts a value that could not be used, and gives the NULL that stands for it.
  Value unusable() const {
    ++context_.unusable;
    return {};
  }
  // A Bool, or NULL.
  Value condition(Value value) const { return value.is(Type::Bool) ? value : coerce_to_condition(value); }

  bool fits(std::size_t bytes) const { return bytes <= context_.max_value_bytes; }
  // An empty string to build one result in.
  static std::string& buffer();
  // Copies a result to the arena, if it fits.
  Value make(Type type, std::string_view bytes) const;
  Value text(std::string_view bytes) const { return make(Type::Text, bytes); }

 private:
  Value coerce_to_condition(Value value) const;

  const Batch& batch_;
  Context context_;
};

}  // namespace weir::expr
