#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "format/decoder.h"

namespace weir::format {

// A number at a fixed place in a binary record.
struct BinaryField {
  enum class Kind : std::uint8_t { Unsigned, Signed, Float };

  std::string name;
  std::uint32_t offset = 0;  // In bytes.
  std::uint32_t width = 0;   // In bytes: 1 to 8.
  Kind kind = Kind::Unsigned;
  bool little_endian = false;
  // The value is raw * multiplier / divisor + bias. A scale of 0.1 is held as a division by 10, so that
  // 3 gives 0.3 and not 0.30000000000000004. The divisor is positive, and the multiplier is not zero.
  double multiplier = 1;
  double divisor = 1;
  double bias = 0;

  bool is_scaled() const { return multiplier != 1 || divisor != 1 || bias != 0; }
  bool is_integer() const { return kind != Kind::Float && !is_scaled(); }

  // The field's bits, with a signed field's sign extended. `record` must hold the field.
  std::uint64_t raw(std::string_view record) const;
  // An Int if is_integer(), else a Float. NULL for NaN, infinity, and an unscaled u64 of 2^63 or more.
  Value value_of(std::uint64_t raw) const;

  bool operator==(const BinaryField&) const = default;
};

// The `layout` option, such as 'sensor u16, skip 2, temp i16le * 0.1'.
struct BinaryLayout {
  static constexpr std::size_t kMaxFields = 1024;
  static constexpr std::uint32_t kMaxBytes = 65'507;  // The largest UDP datagram.

  std::vector<BinaryField> fields;  // In the order of their offsets.
  std::uint32_t size = 0;           // A shorter record is rejected. Bytes after it are ignored.

  // The field that a column's name means, or null.
  const BinaryField* find(const PathStep& name) const;

  bool operator==(const BinaryLayout&) const = default;
};

Result<BinaryLayout> parse_binary_layout(std::string_view text);

}  // namespace weir::format
