#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace weir::fabric {

// A bit string, which names a cell of the attribute space. In sorted order a prefix is followed at once by
// all that it covers.
struct Prefix {
  std::uint64_t bits = 0;  // From the highest down; the rest are zero.
  int length = 0;

  static constexpr std::uint64_t mask(int length) {
    return length == 0 ? 0 : ~std::uint64_t{0} << (64 - length);
  }

  bool covers(Prefix other) const { return length <= other.length && (other.bits & mask(length)) == bits; }
  Prefix truncated(int most) const { return most >= length ? *this : Prefix{bits & mask(most), most}; }
  Prefix parent() const { return truncated(length - 1); }
  Prefix child(bool upper) const { return {bits | std::uint64_t{upper} << (63 - length), length + 1}; }
  // The last that it covers.
  Prefix last() const { return {bits | ~mask(length), 64}; }
  // The longest that covers both.
  Prefix shared_with(Prefix other) const {
    return truncated(std::min(other.length, std::countl_zero(bits ^ other.bits)));
  }

  auto operator<=>(const Prefix&) const = default;
};

}  // namespace weir::fabric
