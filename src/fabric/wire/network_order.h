#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "mqtt/wire.h"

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

// MQTT's big-endian reader, with the widths that these protocols name.
class NetReader : public mqtt::WireReader {
 public:
  using WireReader::WireReader;

  std::uint8_t u8() { return byte(); }
  std::uint16_t u16() { return two_bytes(); }
  std::uint32_t u32() { return four_bytes(); }
  std::uint64_t u64() {
    const std::uint64_t high = u32();
    return high << 32 | u32();
  }
  template <typename Array>
  Array array() {
    Array bytes{};
    take(bytes.size()).copy(reinterpret_cast<char*>(bytes.data()), bytes.size());
    return bytes;
  }
};

}  // namespace weir::fabric
