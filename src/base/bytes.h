#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

namespace weir {

static_assert(std::endian::native == std::endian::little, "stored formats are little-endian");

// Appends to a stored format.
class ByteWriter {
 public:
  explicit ByteWriter(std::string& out) : out_(out) {}

  template <typename T>
    requires std::is_arithmetic_v<T> || std::is_enum_v<T>
  void fixed(T value) {
    out_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) out_.push_back(static_cast<char>(value | 0x80));
    out_.push_back(static_cast<char>(value));
  }
  void text(std::string_view value) {
    varint(value.size());
    out_.append(value);
  }

 private:
  std::string& out_;
};

// Reads what ByteWriter wrote. Past the end, or after fail(), every read gives zero: check ok() once,
// afterwards.
class ByteReader {
 public:
  explicit ByteReader(std::string_view in) : in_(in) {}

  template <typename T>
  T fixed() {
    if constexpr (std::is_same_v<T, bool>) {
      return fixed<std::uint8_t>() != 0;
    } else {
      T value{};
      const std::string_view bytes = take(sizeof value);
      if (ok_) std::memcpy(&value, bytes.data(), sizeof value);
      return value;
    }
  }
  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = fixed<std::uint8_t>();
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return ok_ ? value : 0;
    }
    fail();
    return 0;
  }
  // The number of items that follow, each of at least a byte, so that damage cannot ask for a huge
  // allocation.
  std::size_t count() {
    const std::uint64_t items = varint();
    if (items > in_.size()) fail();
    return ok_ ? items : 0;
  }
  std::string_view text() { return take(varint()); }

  void fail() {
    ok_ = false;
    in_ = {};
  }
  bool ok() const { return ok_; }
  bool at_end() const { return in_.empty(); }

 private:
  std::string_view take(std::size_t size) {
    if (size > in_.size()) fail();
    const std::string_view taken = in_.substr(0, size);
    in_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view in_;
  bool ok_ = true;
};

}  // namespace weir
