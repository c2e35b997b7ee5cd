#include "expr/utf8.h"

#include <algorithm>
#include <bit>

namespace weir::expr {
namespace {
bool starts_character(char c) { return (c & 0xC0) != 0x80; }
}  // namespace

std::int64_t count_characters(std::string_view text) { return std::ranges::count_if(text, starts_character); }

std::string_view first_characters(std::string_view text, std::int64_t count) {
  count = std::max<std::int64_t>(count, 0);
  std::size_t end = 0;
  while (end < text.size() && (!starts_character(text[end]) || count-- > 0)) ++end;
  return text.substr(0, end);
}

char32_t take_character(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const int marks = std::countl_one(lead);
  const std::size_t size = std::clamp<std::size_t>(marks, 1, text.size());
  char32_t character = lead & (0x7FU >> marks);
  for (std::size_t i = 1; i < size; ++i) character = character << 6 | (text[i] & 0x3FU);
  text.remove_prefix(size);
  return character;
}

void append_character(std::string& out, char32_t character) {
  const int more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  out += static_cast<char>(more == 0 ? character : 0xFF80U >> more | character >> (6 * more));
  for (int i = more - 1; i >= 0; --i) out += static_cast<char>(0x80 | (character >> (6 * i) & 0x3F));
}

}  // namespace weir::expr
