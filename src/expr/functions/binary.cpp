// Bits, encodings, and the fields of binary frames.
#include <algorithm>
#include <charconv>

#include "data/encoding.h"
#include "expr/scalar.h"

namespace weir::expr {
namespace {

using Integer = std::int64_t;
constexpr std::string_view kDigits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

std::optional<Integer> shift_left(Integer value, Integer count) {
  if (value < 0 || count < 0 || (value != 0 && count >= std::countl_zero(static_cast<std::uint64_t>(value))))
    return std::nullopt;
  return value == 0 ? 0 : value << count;
}

std::optional<Integer> bit_field(Integer value, Integer lowest, std::optional<Integer> count) {
  const Integer width = count.value_or(1);
  if (lowest < 0 || width < 1 || width > 64 || lowest > 64 - width) return std::nullopt;
  return static_cast<Integer>(static_cast<std::uint64_t>(value) << (64 - lowest - width) >> (64 - width));
}

std::optional<Integer> sign_extend(Integer value, Integer width) {
  if (width < 1 || width > 64) return std::nullopt;
  return static_cast<Integer>(static_cast<std::uint64_t>(value) << (64 - width)) >> (64 - width);
}

Value in_base(Evaluation& evaluation, std::uint64_t value, unsigned base, std::size_t width = 1) {
  std::string& out = Evaluation::buffer();
  for (; value != 0 || out.size() < width; value /= base) out += kDigits[value % base];
  std::ranges::reverse(out);
  return evaluation.text(out);
}

Value to_base(Evaluation& evaluation, Integer value, Integer base, std::optional<Integer> width) {
  if (value < 0 || base < 2 || base > 36 || width.value_or(0) < 0 || width > 64) return evaluation.unusable();
  return in_base(evaluation, value, static_cast<unsigned>(base), std::max<Integer>(1, width.value_or(1)));
}

// The digits of a number, or of each byte.
template <unsigned kBits>
Value digits_of(Evaluation& evaluation, Value value) {
  if (!value.points()) {
    Integer number = 0;
    return read(value, evaluation.arena(), number) ? in_base(evaluation, number, 1U << kBits)
                                                   : evaluation.unusable();
  }
  std::string& out = Evaluation::buffer();
  for (const unsigned char byte : value.as_text())
    for (int shift = 8 - kBits; shift >= 0; shift -= kBits)
      out += kDigits[byte >> shift & ((1U << kBits) - 1)];
  return evaluation.text(out);
}

Value unhex(Evaluation& evaluation, std::string_view digits) {
  std::string& out = Evaluation::buffer();
  for (std::size_t size = 2 - digits.size() % 2; !digits.empty();
       digits.remove_prefix(std::exchange(size, 2))) {
    unsigned char byte = 0;
    if (std::from_chars(digits.data(), digits.data() + size, byte, 16).ptr != digits.data() + size)
      return evaluation.unusable();
    out += static_cast<char>(byte);
  }
  return evaluation.make(Type::Bytes, out);
}

Value to_base64(Evaluation& evaluation, Blob bytes) {
  std::string& out = Evaluation::buffer();
  append_base64(out, bytes);
  return evaluation.text(out);
}

Value from_base64(Evaluation& evaluation, std::string_view text) {
  const std::optional<std::string> bytes = decode_base64(text);
  return bytes ? evaluation.make(Type::Bytes, *bytes) : evaluation.unusable();
}

Value url_encode(Evaluation& evaluation, Blob text) {
  std::string& out = Evaluation::buffer();
  for (const unsigned char c : text) {
    const bool plain = (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '-' ||
                       c == '_' || c == '.' || c == '~';
    if (plain)
      out += static_cast<char>(c);
    else
      out += {'%', kDigits[c >> 4], kDigits[c & 15]};
  }
  return evaluation.text(out);
}

Value url_decode(Evaluation& evaluation, std::string_view text) {
  std::string& out = Evaluation::buffer();
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escaped = text.size() > 2 && text[0] == '%' &&
                         std::from_chars(&text[1], &text[1] + 2, byte, 16).ptr == &text[1] + 2;
    out += escaped ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return is_utf8(out) ? evaluation.text(out) : evaluation.unusable();
}

enum class Reading { Unsigned, Signed, Float };

// `size` bytes from `offset`, which counts from 0.
template <Reading kReading, std::endian kOrder>
std::optional<Value> read_field(Blob frame, Integer offset, Integer size) {
  if (size < 1 || size > 8 || offset < 0 || offset > std::ssize(frame) - size) return std::nullopt;
  std::uint64_t bits = 0;
  for (Integer i = 0; i < size; ++i)
    bits = bits << 8 |
           static_cast<unsigned char>(frame[offset + (kOrder == std::endian::big ? i : size - 1 - i)]);
  const auto whole = static_cast<Integer>(bits);
  if (kReading == Reading::Signed) return Value::integer(*sign_extend(whole, 8 * size));
  if (kReading == Reading::Unsigned) return whole < 0 ? std::nullopt : std::optional(Value::integer(whole));
  const double real =
      size == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
  return (size == 4 || size == 8) && std::isfinite(real) ? std::optional(Value::real(real)) : std::nullopt;
}

}  // namespace

void add_binary_functions(Library& library) {
  library.add("&", [](Integer a, Integer b) { return a & b; });
  library.add("|", [](Integer a, Integer b) { return a | b; });
  library.add("xor", [](Integer a, Integer b) { return a ^ b; });
  library.add("~", [](Integer a) { return ~a; });
  library.add<shift_left>("<<");
  library.add(">>",
              [](Integer value, Integer count) { return count < 0 || count > 63 ? 0 : value >> count; });
  library.add("bit_count", [](Integer a) -> Integer { return std::popcount(static_cast<std::uint64_t>(a)); });
  library.add<bit_field>("bit_field");
  library.add<sign_extend>("sign_extend");
  library.add<digits_of<4>>("hex to_hex");
  library.add<digits_of<1>>("bin to_binary");
  library.add<to_base>("to_base");
  library.add<unhex>("unhex from_hex");
  library.add<to_base64>("to_base64 base64");
  library.add<from_base64>("from_base64");
  library.add<url_encode>("url_encode");
  library.add<url_decode>("url_decode");
  library.add("encode", [](Blob text) { return Value::bytes(text); });
  library.add("decode", [](std::string_view text) { return text; });
  library.add("octet_length strlen", [](Blob bytes) { return std::ssize(bytes); });
  library.add<read_field<Reading::Unsigned, std::endian::big>>("read_uint_be");
  library.add<read_field<Reading::Unsigned, std::endian::little>>("read_uint_le");
  library.add<read_field<Reading::Signed, std::endian::big>>("read_int_be");
  library.add<read_field<Reading::Signed, std::endian::little>>("read_int_le");
  library.add<read_field<Reading::Float, std::endian::big>>("read_float_be");
  library.add<read_field<Reading::Float, std::endian::little>>("read_float_le");
}

}  // namespace weir::expr
