#include <algorithm>
#include <numbers>
#include <numeric>

#include "expr/scalar.h"

namespace weir::expr {
namespace {

using std::numbers::pi;

std::optional<Value> absolute(Value value) {
  if (value.is(Type::Interval)) return Value::interval(std::abs(value.as_int()), std::abs(value.months()));
  const Value x = to_number(value);
  if (x.is(Type::Float)) return Value::real(std::abs(x.as_float()));
  if (x.is_null() || x.as_int() == INT64_MIN) return std::nullopt;
  return Value::integer(std::abs(x.as_int()));
}

double half_away(double x) { return std::round(x); }
double half_even(double x) { return std::nearbyint(x); }
double toward_zero(double x) { return std::trunc(x); }

// An integer stays one.
template <double (*kToWhole)(double)>
std::optional<Value> round_to(Number x, std::optional<std::int64_t> places) {
  const std::int64_t decimals = std::clamp<std::int64_t>(places.value_or(0), -308, 308);
  if (x.is(Type::Int) && decimals >= 0) return x;
  const double unit = std::pow(10, std::abs(decimals)), exact = x.as_number();
  const double rounded = decimals < 0 ? kToWhole(exact / unit) * unit : kToWhole(exact * unit) / unit;
  if (x.is(Type::Float)) return std::isfinite(rounded) ? Value::real(rounded) : Value(x);
  const std::optional<std::int64_t> whole = whole_to_integer(rounded);
  return whole ? std::optional(Value::integer(*whole)) : std::nullopt;
}

double logarithm(double first, std::optional<double> x) {
  if (first <= 0) return NAN;
  return x ? std::log10(*x) / std::log10(first) : std::log10(first);
}

std::optional<std::int64_t> greatest_common_divisor(std::int64_t a, std::int64_t b) {
  return a == INT64_MIN || b == INT64_MIN ? std::nullopt : std::optional(std::gcd(a, b));
}

}  // namespace

void add_math_functions(Library& library) {
  library.add<absolute>("abs");
  library.add("sign", [](double x) -> std::int64_t { return (x > 0) - (x < 0); });
  library.add<round_to<half_away>>("round");
  library.add<round_to<half_even>>("round_even roundbankers");
  library.add<round_to<toward_zero>>("trunc");
  library.add("floor",
              [](Number x) { return x.is(Type::Int) ? Value(x) : Value::real(std::floor(x.as_float())); });
  library.add("ceil ceiling",
              [](Number x) { return x.is(Type::Int) ? Value(x) : Value::real(std::ceil(x.as_float())); });
  library.add("fdiv", [](double a, double b) { return std::floor(a / b); });
  library.add("fmod", [](double a, double b) { return a - b * std::floor(a / b); });
  library.add<greatest_common_divisor>("gcd");
  library.add("sqrt", [](double x) { return std::sqrt(x); });
  library.add("cbrt", [](double x) { return std::cbrt(x); });
  library.add("pow power", [](double x, double y) { return std::pow(x, y); });
  library.add("exp", [](double x) { return std::exp(x); });
  library.add("ln", [](double x) { return std::log(x); });
  library.add<logarithm>("log");
  library.add("log10", [](double x) { return std::log10(x); });
  library.add("log2", [](double x) { return std::log2(x); });
  library.add("pi", [] { return pi; });
  library.add("degrees", [](double x) { return x * (180 / pi); });
  library.add("radians", [](double x) { return x * (pi / 180); });
  library.add("sin", [](double x) { return std::sin(x); });
  library.add("cos", [](double x) { return std::cos(x); });
  library.add("tan", [](double x) { return std::tan(x); });
  library.add("cot", [](double x) { return 1 / std::tan(x); });
  library.add("asin", [](double x) { return std::asin(x); });
  library.add("acos", [](double x) { return std::acos(x); });
  library.add("atan", [](double x) { return std::atan(x); });
  library.add("atan2", [](double y, double x) { return std::atan2(y, x); });
  library.add("sinh", [](double x) { return std::sinh(x); });
  library.add("cosh", [](double x) { return std::cosh(x); });
  library.add("tanh", [](double x) { return std::tanh(x); });
  // NaN and infinity are NULL before any function sees them.
  library.add("isfinite", [](double) { return true; });
  library.add("isnan isinf", [](double) { return false; });
}

}  // namespace weir::expr
