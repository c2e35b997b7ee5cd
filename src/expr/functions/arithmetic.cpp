#include "data/interval_text.h"
#include "expr/calendar.h"
#include "expr/scalar.h"

namespace weir::expr {
namespace {

// In this file NULL from operands that are not NULL means that they could not be used.

bool is_temporal(Value value) { return value.is(Type::Time) || value.is(Type::Interval); }

// Text is a duration or a time; beside a duration, a number is an epoch time.
Value as_temporal(Value value, Value other) {
  if (value.is_number()) return other.is(Type::Interval) ? to_time(value) : Value();
  if (is_temporal(value)) return value;
  const Value interval = to_interval(value);
  return interval.is_null() && value.is(Type::Text) ? to_time(value) : interval;
}

Value checked_interval(Micros micros, std::int32_t months) {
  const bool bounded = !bounded_interval(static_cast<double>(micros), months).is_null();
  return bounded ? Value::interval(micros, months) : Value();
}

Value shift(Value base, Value interval, int sign) {
  if (!interval.is(Type::Interval) || !is_temporal(base)) return {};
  const Micros micros = sign * interval.as_int();
  const std::int32_t months = sign * interval.months();
  if (base.is(Type::Interval)) return checked_interval(base.as_int() + micros, base.months() + months);
  const Timestamp time = add_months(base.as_int(), months) + micros;
  return in_calendar(time) ? Value::time(time) : Value();
}

Value scale(Value interval, Value factor, bool divide) {
  if (interval.is_null() || factor.is_null()) return {};
  const auto scaled = [&](double amount) {
    return divide ? amount / factor.as_number() : amount * factor.as_number();
  };
  return bounded_interval(scaled(static_cast<double>(interval.as_int())), scaled(interval.months()));
}

struct Add {
  static Value integers(std::int64_t a, std::int64_t b) {
    return __builtin_add_overflow(a, b, &a) ? Value() : Value::integer(a);
  }
  static double floats(double a, double b) { return a + b; }
  static Value times(Value left, Value right) {
    const Value a = as_temporal(left, right), b = as_temporal(right, left);
    return b.is(Type::Time) ? shift(b, a, 1) : shift(a, b, 1);
  }
};

struct Subtract {
  static Value integers(std::int64_t a, std::int64_t b) {
    return __builtin_sub_overflow(a, b, &a) ? Value() : Value::integer(a);
  }
  static double floats(double a, double b) { return a - b; }
  static Value times(Value left, Value right) {
    const Value a = as_temporal(left, right), b = as_temporal(right, left);
    return a.is(Type::Time) && b.is(Type::Time) ? Value::interval(a.as_int() - b.as_int()) : shift(a, b, -1);
  }
};

struct Multiply {
  static Value integers(std::int64_t a, std::int64_t b) {
    return __builtin_mul_overflow(a, b, &a) ? Value() : Value::integer(a);
  }
  static double floats(double a, double b) { return a * b; }
  static Value times(Value a, Value b) {
    if (a.is(Type::Interval)) return scale(a, to_number(b), false);
    return b.is(Type::Interval) ? scale(b, to_number(a), false) : Value();
  }
};

struct Divide {
  static Value integers(std::int64_t a, std::int64_t b) {
    return Value::real(static_cast<double>(a) / static_cast<double>(b));
  }
  static double floats(double a, double b) { return a / b; }
  static Value times(Value a, Value b) {
    if (!a.is(Type::Interval)) return {};
    const Value unit = to_interval(b);
    return unit.is_null() ? scale(a, to_number(b), true) : integers(nominal_length(a), nominal_length(unit));
  }
};

struct DivideWhole {
  static Value integers(std::int64_t a, std::int64_t b) {
    return b == 0 || (b == -1 && a == INT64_MIN) ? Value() : Value::integer(a / b);
  }
  static double floats(double a, double b) { return a / b; }
  static Value times(Value, Value) { return {}; }
};

struct Remainder {
  static Value integers(std::int64_t a, std::int64_t b) {
    return b == 0 ? Value() : Value::integer(b == -1 ? 0 : a % b);
  }
  static double floats(double a, double b) { return std::fmod(a, b); }
  static Value times(Value, Value) { return {}; }
};

template <typename Operation>
Value on_numbers(Value a, Value b) {
  if (a.is(Type::Int) && b.is(Type::Int)) return Operation::integers(a.as_int(), b.as_int());
  return Value::real(Operation::floats(a.as_number(), b.as_number()));
}

template <typename Operation>
[[gnu::noinline]] Value on_anything(Value a, Value b) {
  if (a.is_null() || b.is_null()) return {};
  const Value x = to_number(a), y = to_number(b);
  return x.is_null() || y.is_null() ? Operation::times(a, b) : on_numbers<Operation>(x, y);
}

template <typename Operation>
void evaluate_arithmetic(const Expr& call, Evaluation& evaluation, Rows rows, Value* out) {
  const Operand left = evaluation.operand(*call.args[0], rows, out);
  const Operand right = evaluation.operand(*call.args[1], rows, left.values == out ? nullptr : out);
  for (const std::uint32_t row : rows) {
    const Value a = left[row], b = right[row];
    const Value result =
        a.is_number() && b.is_number() ? on_numbers<Operation>(a, b) : on_anything<Operation>(a, b);
    if (result.is_null() && !a.is_null() && !b.is_null()) evaluation.unusable();
    out[row] = result;
  }
}

Result<ExprPtr> read_constant_durations(std::vector<ExprPtr>& args) {
  for (ExprPtr& arg : args) {
    const Value value = arg->constant.get();
    if (value.is(Type::Text) && !to_interval(value).is_null()) arg = constant(to_interval(value));
  }
  return nullptr;
}

template <typename Operation>
Function arithmetic() {
  return {.min_args = 2,
          .max_args = 2,
          .evaluate = evaluate_arithmetic<Operation>,
          .expand = read_constant_durations};
}

Value negate(Evaluation& evaluation, Value value) {
  const Value interval = to_interval(value);
  const Value result = interval.is_null() ? on_anything<Multiply>(value, Value::integer(-1))
                                          : shift(Value::interval(0), interval, -1);
  return result.is_null() ? evaluation.unusable() : result;
}

}  // namespace

void add_arithmetic(Library& library) {
  library.define("+ add date_add", arithmetic<Add>());
  library.define("- subtract", arithmetic<Subtract>());
  library.define("* multiply", arithmetic<Multiply>());
  library.define("/", arithmetic<Divide>());
  library.define("// divide", arithmetic<DivideWhole>());
  library.define("% mod", arithmetic<Remainder>());
  library.add<negate>("negate");
}

}  // namespace weir::expr
