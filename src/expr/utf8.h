#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

// Characters are code points, and the text is known to be UTF-8.
namespace weir::expr {

std::int64_t count_characters(std::string_view text);
// The first `count` characters, or as many as there are.
std::string_view first_characters(std::string_view text, std::int64_t count);
inline std::string_view skip_characters(std::string_view text, std::int64_t count) {
  return text.substr(first_characters(text, count).size());
}
// Removes the first character of text that has one.
char32_t take_character(std::string_view& text);
void append_character(std::string& out, char32_t character);

// As string_view::find, but in linear time whatever the text.
inline std::size_t find_text(std::string_view text, std::string_view needle, std::size_t from = 0) {
  if (needle.empty()) return from;
  if (needle.size() > text.size() - from) return std::string_view::npos;
  const void* found = memmem(text.data() + from, text.size() - from, needle.data(), needle.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

}  // namespace weir::expr
