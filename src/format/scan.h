#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "data/value.h"

// The inner loops of the decoders, eight bytes at a time.
namespace weir::format {

// "Padded" text is followed by a newline and then this many readable bytes. Every scanner stops at a newline,
// so none has to check for the end.
inline constexpr std::size_t kPadding = 32;

inline constexpr std::uint64_t kEachByte = 0x0101010101010101;
inline constexpr std::uint64_t kHighBits = kEachByte * 0x80;

inline std::uint64_t load_word(const char* at) {
  std::uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  return word;
}

// These mark bytes by their high bit. Only the lowest mark is certain.
inline std::uint64_t mark_below(std::uint64_t word, unsigned char limit) {
  return (word - kEachByte * limit) & ~word & kHighBits;
}
inline std::uint64_t mark_equal(std::uint64_t word, char c) {
  return mark_below(word ^ (kEachByte * static_cast<unsigned char>(c)), 1);
}
inline unsigned first_marked(std::uint64_t marks) {
  return static_cast<unsigned>(std::countr_zero(marks)) / 8;
}

// The first `c` or newline in padded text.
inline const char* find_in_line(const char* at, char c) {
  for (;; at += 8) {
    const std::uint64_t word = load_word(at);
    if (const std::uint64_t marks = mark_equal(word, c) | mark_equal(word, '\n'))
      return at + first_marked(marks);
  }
}

inline constexpr std::uint64_t kPowersOfTen[] = {1,
                                                 10,
                                                 100,
                                                 1'000,
                                                 10'000,
                                                 100'000,
                                                 1'000'000,
                                                 10'000'000,
                                                 100'000'000,
                                                 1'000'000'000,
                                                 10'000'000'000,
                                                 100'000'000'000,
                                                 1'000'000'000'000,
                                                 10'000'000'000'000,
                                                 100'000'000'000'000,
                                                 1'000'000'000'000'000};

// Each byte holds one digit's value, the most significant in the lowest byte.
inline std::uint64_t eight_digits(std::uint64_t digits) {
  digits = (digits * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ff;
  digits = (digits * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffff;
  return (digits * (std::uint64_t{10'000} << 32 | 1)) >> 32;
}

// Adds the digits at `at` to the right of `number`, which wraps after 19 of them.
[[gnu::always_inline]] inline const char* scan_digits(const char* at, std::uint64_t& number) {
  for (;; at += 8) {
    const std::uint64_t digits = load_word(at) ^ (kEachByte * '0');
    if (const std::uint64_t others = ((digits + kEachByte * 0x76) | digits) & kHighBits) {
      const unsigned count = first_marked(others);
      number = number * kPowersOfTen[count] + eight_digits(digits << 8 << (56 - 8 * count));
      return at + count;
    }
    number = number * kPowersOfTen[8] + eight_digits(digits);
  }
}

// For scan_number: a number that starts at `start` and has an exponent at `at`, or many digits before it.
const char* scan_long_number(const char* start, const char* at, Value& out);

// Reads a number spelt as in JSON from padded text, and gives its end. Null if there is none, and for the few
// that take more care, such as integers beyond 64 bits.
[[gnu::always_inline]] inline const char* scan_number(const char* start, char point, Value& out) {
  const bool negative = *start == '-';
  const char* first = negative ? start + 1 : start;
  std::uint64_t digits = 0;
  const char* at = scan_digits(first, digits);
  if (at == first || (*first == '0' && at - first > 1)) return nullptr;
  if (*at != point) {
    if (at - first > 18 || (*at | 0x20) == 'e') return scan_long_number(start, at, out);
    out = Value::integer(negative ? -static_cast<std::int64_t>(digits) : static_cast<std::int64_t>(digits));
    return at;
  }
  const char* fraction = at + 1;
  at = scan_digits(fraction, digits);
  if (at == fraction) return nullptr;
  if (at - first > 16 || (*at | 0x20) == 'e')
    return point == '.' ? scan_long_number(start, at, out) : nullptr;
  // Up to 15 digits both operands are exact, so the quotient is correctly rounded.
  const double size = static_cast<double>(static_cast<std::int64_t>(digits)) /
                      static_cast<double>(static_cast<std::int64_t>(kPowersOfTen[at - fraction]));
  out = Value::real(negative ? -size : size);
  return at;
}

}  // namespace weir::format
