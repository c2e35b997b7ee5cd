#include "probe/packets.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace weir::probe {
namespace {

using format::BinaryField;

constexpr std::size_t kUsualBytes = 64;
constexpr std::uint32_t kWordBytes = 8;

void write_field(const BinaryField& field, std::uint64_t bits, std::string& record) {
  for (std::uint32_t i = 0; i < field.width; ++i, bits >>= 8)
    record[field.offset + (field.little_endian ? i : field.width - 1 - i)] = static_cast<char>(bits);
}

std::uint64_t bits_of(const BinaryField& field, std::int64_t number) {
  if (field.kind != BinaryField::Kind::Float) return static_cast<std::uint64_t>(number);
  return field.width == 4 ? std::bit_cast<std::uint32_t>(static_cast<float>(number))
                          : std::bit_cast<std::uint64_t>(static_cast<double>(number));
}

bool fits(const BinaryField& field, std::int64_t number) {
  if (field.kind == BinaryField::Kind::Float) return true;
  if (field.kind == BinaryField::Kind::Unsigned)
    return number >= 0 && (number >> 1 >> (8 * field.width - 1)) == 0;
  const std::int64_t rest = number >> (8 * field.width - 1);
  return rest == 0 || rest == -1;
}

std::optional<std::int64_t> read_integer(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace

Result<Packets::Filler> Packets::read_filler(const format::BinaryLayout& layout, std::string_view text) {
  const std::size_t equals = text.find('=');
  const std::string_view name = trim(text.substr(0, equals));
  const BinaryField* field = layout.find({std::string(name)});
  if (field == nullptr) return fail("--set {}: the --layout has no field '{}'", text, name);
  const std::string value = equals == std::string_view::npos ? "" : to_lower(trim(text.substr(equals + 1)));
  if (value == "now" && field->width != kWordBytes)
    return fail("--set {}: a time needs a 64-bit field", text);
  if (value == "seq" || value == "now") return Filler{*field, value == "now"};
  const std::size_t dots = value.find("..");
  const auto first = read_integer(value.substr(0, dots));
  const auto last = dots == std::string::npos ? first : read_integer(value.substr(dots + 2));
  if (!first || !last || *last < *first)
    return fail("--set {}: the value must be a whole number, a range such as 0..99, seq or now", text);
  if (!fits(*field, *first) || !fits(*field, *last))
    return fail("--set {}: that does not fit the field", text);
  return Filler{*field, false, *first,
                static_cast<std::uint64_t>(*last) - static_cast<std::uint64_t>(*first) + 1};
}

Result<Packets> Packets::make(std::string_view layout, std::span<const std::string> values,
                              std::size_t size) {
  const format::BinaryLayout fields =
      layout.empty() ? format::BinaryLayout{} : WEIR_TRY(format::parse_binary_layout(layout));
  Packets packets;
  for (const std::string& value : values) packets.fillers_.push_back(WEIR_TRY(read_filler(fields, value)));
  packets.tag_offset_ = fields.size;
  const std::size_t least = fields.size + kTagBytes;
  if (size == 0) size = std::max(least, kUsualBytes);
  if (size < least || size > format::BinaryLayout::kMaxBytes)
    return fail("--size is from {} to {} bytes", least, format::BinaryLayout::kMaxBytes);
  packets.bytes_.resize(size);
  return packets;
}

void Packets::start_run(std::uint64_t run_id) {
  write_field({.offset = tag_offset_, .width = kWordBytes}, run_id, bytes_);
}

std::string_view Packets::packet(std::uint32_t sequence, Timestamp now) {
  for (const Filler& filler : fillers_) {
    const auto step = static_cast<std::int64_t>(filler.period == 0 ? sequence : sequence % filler.period);
    write_field(filler.field, bits_of(filler.field, filler.is_time ? now : filler.first + step), bytes_);
  }
  write_field({.offset = tag_offset_ + kWordBytes, .width = kWordBytes}, sequence, bytes_);
  return bytes_;
}

std::optional<std::uint64_t> Packets::sequence_in(std::string_view received) const {
  const std::size_t start = received.find(std::string_view(bytes_).substr(tag_offset_, kWordBytes));
  if (start == std::string_view::npos || received.size() - start < kTagBytes) return std::nullopt;
  return BinaryField{.offset = kWordBytes, .width = kWordBytes}.raw(received.substr(start));
}

}  // namespace weir::probe
