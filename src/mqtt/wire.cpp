#include "mqtt/wire.h"

#include <array>

#include "base/check.h"

namespace weir::mqtt {
namespace {

// The length of the multi-byte character that `text` starts with, or 0 if it is ill-formed.
std::size_t multibyte_length(std::string_view text) {
  const auto lead = static_cast<std::uint8_t>(text[0]);
  const std::size_t length = lead >= 0xf8 ? 0 : lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 0;
  if (length == 0 || length > text.size()) return 0;
  std::uint32_t code = lead & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kSmallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t length = (text[0] & 0x80) == 0 ? 1 : multibyte_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

bool is_valid_string(std::string_view text) {
  return text.size() <= kMaxStringBytes && text.find('\0') == std::string_view::npos && is_utf8(text);
}

void WireWriter::two_bytes(unsigned value) {
  byte(value >> 8);
  byte(value);
}

void WireWriter::four_bytes(std::uint32_t value) {
  two_bytes(value >> 16);
  two_bytes(value);
}

void WireWriter::varint(std::size_t value) {
  std::array<char, 10> digits{};
  out_.append(digits.data(), put_varint(digits.data(), value));
}

void WireWriter::string(std::string_view text) {
  WEIR_CHECK(text.size() <= kMaxStringBytes);
  two_bytes(static_cast<unsigned>(text.size()));
  bytes(text);
}

}  // namespace weir::mqtt
