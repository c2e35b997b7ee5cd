#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

// MQTT's basic data types.
namespace weir::mqtt {

inline constexpr std::size_t kMaxStringBytes = 65535;

// Well-formed UTF-8. MQTT's strings must also be free of U+0000 [MQTT-1.5.4-2].
bool is_utf8(std::string_view text);
bool is_valid_string(std::string_view text);

// After a read past the end, or of an invalid value, every read gives zero: check ok() once, afterwards.
class WireReader {
 public:
  explicit WireReader(std::string_view in) : in_(in) {}

  std::uint8_t byte() { return static_cast<std::uint8_t>(big_endian(1)); }
  std::uint16_t two_bytes() { return static_cast<std::uint16_t>(big_endian(2)); }
  std::uint32_t four_bytes() { return big_endian(4); }
  std::uint32_t varint() {
    std::uint32_t value = 0;
    for (int shift = 0; shift <= 21; shift += 7) {
      const std::uint8_t digit = byte();
      value |= (digit & 0x7fU) << shift;
      if (digit < 0x80) return value;
    }
    fail();
    return 0;
  }
  std::string_view binary() { return take(two_bytes()); }
  std::string_view string() {
    const std::string_view text = binary();
    if (!is_valid_string(text)) fail();
    return text;
  }
  std::string_view take(std::size_t size) {
    if (size > in_.size()) {
      fail();
      return {};
    }
    const std::string_view taken(in_.data(), size);
    in_.remove_prefix(size);
    return taken;
  }

  std::string_view rest() const { return in_; }
  bool at_end() const { return in_.empty(); }
  bool ok() const { return ok_; }
  void fail() {
    ok_ = false;
    in_ = {};
  }

 private:
  std::uint32_t big_endian(std::size_t size) {
    std::uint32_t value = 0;
    for (const char c : take(size)) value = value << 8 | static_cast<std::uint8_t>(c);
    return value;
  }

  std::string_view in_;
  bool ok_ = true;
};

constexpr std::size_t varint_size(std::size_t value) {
  return value < 128 ? 1 : value < 16'384 ? 2 : value < 2'097'152 ? 3 : 4;
}

// The put_ functions write into room that the caller has made, and return the end of what they wrote.
inline char* put_varint(char* out, std::size_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}
inline char* put_two_bytes(char* out, std::size_t value) {
  *out++ = static_cast<char>(value >> 8);
  *out++ = static_cast<char>(value);
  return out;
}
inline char* put_bytes(char* out, std::string_view bytes) {
  if (!bytes.empty()) std::memcpy(out, bytes.data(), bytes.size());
  return out + bytes.size();
}

class WireWriter {
 public:
  explicit WireWriter(std::string& out) : out_(out) {}

  void byte(unsigned value) { out_.push_back(static_cast<char>(value)); }
  void two_bytes(unsigned value);
  void four_bytes(std::uint32_t value);
  void varint(std::size_t value);
  // At most kMaxStringBytes.
  void string(std::string_view text);
  void bytes(std::string_view bytes) { out_.append(bytes); }

 private:
  std::string& out_;
};

}  // namespace weir::mqtt
