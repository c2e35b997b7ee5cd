#include <algorithm>

#include "sql/lexer.h"
#include "sql/parser.h"

namespace weir::sql {
namespace {

constexpr std::size_t kShownBytesEachSide = 80;

bool continues_character(char c) { return (c & 0xC0) == 0x80; }

std::size_t width(std::string_view text) {
  return text.size() - std::ranges::count_if(text, continues_character);
}

// Control characters would move the caret, or reach the terminal as commands.
std::string printable(std::string_view text) {
  std::string shown(text);
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return shown;
}

// The line, cut short on either side of the error, and the carets under it.
std::string excerpt(std::string_view before, std::string_view after, std::size_t length) {
  std::size_t from = before.size() - std::min(before.size(), kShownBytesEachSide);
  while (from < before.size() && continues_character(before[from])) ++from;
  std::size_t to = std::min(after.size(), kShownBytesEachSide);
  while (to < after.size() && continues_character(after[to])) ++to;
  const std::string lead = (from > 0 ? "..." : "") + printable(before.substr(from));
  const std::size_t carets = std::max<std::size_t>(1, width(after.substr(0, std::min(length, to))));
  return fmt::format("\n  {}{}{}\n  {}{}", lead, printable(after.substr(0, to)),
                     to < after.size() ? "..." : "", std::string(width(lead), ' '), std::string(carets, '^'));
}

}  // namespace

std::string describe_error(const Error& error, std::string_view text, std::string_view origin) {
  std::string description = printable(error.message);
  if (error.span && error.span->offset <= text.size()) {
    std::string_view before = text.substr(0, error.span->offset), after = text.substr(error.span->offset);
    if (before.starts_with(kByteOrderMark)) before.remove_prefix(kByteOrderMark.size());
    const auto line = std::ranges::count(before, '\n') + 1;
    before.remove_prefix(before.rfind('\n') + 1);
    after = after.substr(0, after.find_first_of("\r\n"));
    description = fmt::format("{}{}line {}, column {}: {}{}", origin, origin.empty() ? "" : ", ", line,
                              width(before) + 1, description, excerpt(before, after, error.span->length));
  }
  if (!error.hint.empty()) description += "\n  hint: " + printable(error.hint);
  return description;
}

}  // namespace weir::sql
