#include "match/range_directory.h"

#include <algorithm>

namespace weir::match {
namespace {

constexpr int kNarrowestBand = -20;  // As a power of two.
constexpr int kStartDigits = 4;      // Binary digits kept of a lone bound.

double round_down(double number, int exponent) {
  const double step = std::ldexp(1, exponent), rounded = std::floor(number / step) * step;
  return rounded <= number ? rounded : -step;  // A tiny negative quotient underflows to zero.
}

int exponent_above(double size) {
  return size < std::ldexp(1, kNarrowestBand) ? kNarrowestBand : std::ilogb(size) + 1;
}

}  // namespace

RangeKey RangeKey::of(const Range& range) {
  const bool mirrored = range.low == -kUnbounded;
  if (mirrored || range.high == kUnbounded) {
    const double bound = mirrored ? -range.high : range.low;
    return {range.attribute, mirrored, kUnbounded,
            round_down(bound, exponent_above(std::abs(bound)) - kStartDigits)};
  }
  const int exponent = exponent_above(range.high - range.low);
  return {range.attribute, false, std::ldexp(1.5, exponent), round_down(range.low, exponent - 1)};
}

}  // namespace weir::match
