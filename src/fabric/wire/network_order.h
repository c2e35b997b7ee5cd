#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace weir::fabric {

// Appends big-endian fields.
class NetWriter {
 public:
  explicit NetWriter(std::string& out) : out_(out) {}

  NetWriter& u8(std::uint64_t value) { return number(value, 1); }
  NetWriter& u16(std::uint64_t value) { return number(value, 2); }
  NetWriter& u32(std::uint64_t value) { return number(value, 4); }
  NetWriter& u64(std::uint64_t value) { return number(value, 8); }
  NetWriter& zeros(std::size_t count) {
    out_.append(count, '\0');
    return *this;
  }
  template <typename Bytes>
  NetWriter& bytes(const Bytes& bytes) {
    out_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return *this;
  }

  std::size_t size() const { return out_.size(); }
  // For a length or a checksum, once it is known.
  void set_u16(std::size_t offset, std::size_t value) {
    out_[offset] = static_cast<char>(value >> 8);
    out_[offset + 1] = static_cast<char>(value);
  }

 private:
  NetWriter& number(std::uint64_t value, int width) {
    while (width-- > 0) out_.push_back(static_cast<char>(value >> 8 * width));
    return *this;
  }

  std::string& out_;
};

// Past the end every read gives zero: check ok() once, afterwards.
class NetReader {
 public:
  explicit NetReader(std::string_view in) : in_(in) {}

  std::uint8_t u8() { return static_cast<std::uint8_t>(number(1)); }
  std::uint16_t u16() { return static_cast<std::uint16_t>(number(2)); }
  std::uint32_t u32() { return static_cast<std::uint32_t>(number(4)); }
  std::uint64_t u64() { return number(8); }
  std::string_view take(std::size_t size) {
    if (size > in_.size()) fail();
    const std::string_view taken = in_.substr(0, size);
    in_.remove_prefix(taken.size());
    return taken;
  }
  template <typename Array>
  Array array() {
    Array bytes{};
    take(bytes.size()).copy(reinterpret_cast<char*>(bytes.data()), bytes.size());
    return bytes;
  }

  std::string_view rest() const { return in_; }
  bool at_end() const { return in_.empty(); }
  bool ok() const { return ok_; }
  void fail() {
    ok_ = false;
    in_ = {};
  }

 private:
  std::uint64_t number(std::size_t width) {
    std::uint64_t value = 0;
    for (const char byte : take(width)) value = value << 8 | static_cast<std::uint8_t>(byte);
    return value;
  }

  std::string_view in_;
  bool ok_ = true;
};

}  // namespace weir::fabric
