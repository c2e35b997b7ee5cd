#include "format/scan.h"

#include <charconv>

namespace weir::format {

const char* scan_long_number(const char* start, const char* at, Value& out) {
  if ((*at | 0x20) == 'e') {
    const char* exponent = at + (at[1] == '+' || at[1] == '-' ? 2 : 1);
    std::uint64_t unused = 0;
    at = scan_digits(exponent, unused);
    if (at == exponent) return nullptr;
  } else if (std::memchr(start, '.', at - start) == nullptr) {
    std::int64_t integer = 0;
    if (std::from_chars(start, at, integer).ec != std::errc{}) return nullptr;
    out = Value::integer(integer);
    return at;
  }
  double real = 0;
  if (std::from_chars(start, at, real).ec != std::errc{}) return nullptr;
  out = Value::real(real);
  return at;
}

}  // namespace weir::format
