#include "operators/core/key.h"

#include "data/convert.h"
#include "data/owned_value.h"
#include "data/time_text.h"

namespace weir::operators {
namespace {

constexpr std::size_t kShortText = 128;  // Its length takes one byte.

Value for_grouping(Value value) {
  if (value.is_null()) return {};
  if (!value.is(Type::Float)) return value;
  const double number = value.as_float();
  const bool whole = std::abs(number) < 0x1p63 && std::trunc(number) == number;
  return whole ? Value::integer(static_cast<std::int64_t>(number)) : value;
}

Value for_joining(Value value) {
  if (const Value number = to_number(value); !number.is_null()) return for_grouping(number);
  if (value.is(Type::Text) && value.as_text().size() >= sizeof "2000-01-0" && value.as_text()[4] == '-') {
    if (const std::optional<Timestamp> time = read_time(value)) return Value::time(*time);
  }
  return for_grouping(value);
}

// What write_value gives for the commonest key, without going through a string.
std::string_view encode_short_text(std::string_view text, Arena& arena) {
  char* key = arena.allocate<char>(text.size() + 2);
  key[0] = static_cast<char>(Type::Text);
  key[1] = static_cast<char>(text.size());
  text.copy(key + 2, text.size());
  return {key, text.size() + 2};
}

}  // namespace

const std::string_view* encode_keys(const Value* const* columns, std::size_t width, std::size_t rows,
                                    KeyMatch match, Arena& arena) {
  auto* keys = arena.allocate<std::string_view>(rows);
  const bool plain = width == 1 && match == KeyMatch::Grouping;
  std::string bytes;
  ByteWriter writer(bytes);
  for (std::size_t row = 0; row < rows; ++row) {
    if (plain && columns[0][row].is(Type::Text) && columns[0][row].as_text().size() < kShortText) {
      keys[row] = encode_short_text(columns[0][row].as_text(), arena);
      continue;
    }
    bytes.clear();
    for (std::size_t i = 0; i < width; ++i) {
      write_value(writer,
                  match == KeyMatch::Grouping ? for_grouping(columns[i][row]) : for_joining(columns[i][row]));
    }
    keys[row] = arena.copy(bytes);
  }
  return keys;
}

std::string_view encode_key(Value value, Arena& arena) {
  const Value* column = &value;
  return *encode_keys(&column, 1, 1, KeyMatch::Grouping, arena);
}

std::uint64_t stable_hash(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, folded so that every byte reaches the low bits.
  for (const char byte : bytes) hash = (hash ^ static_cast<std::uint8_t>(byte)) * 0x100000001b3;
  hash ^= hash >> 32;
  return hash ^ hash >> 16;
}

std::uint16_t key_group(std::string_view key) {
  return static_cast<std::uint16_t>(stable_hash(key) % kKeyGroups);
}

}  // namespace weir::operators
