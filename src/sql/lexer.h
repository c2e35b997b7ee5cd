#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace weir::sql {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Keywords are Words: whether a word is one depends on where it stands.
struct Token {
  enum class Kind : std::uint8_t { Word, QuotedName, Text, Number, Symbol, End };
  Kind kind = Kind::End;
  Span span;
};

// The last token is End.
Result<std::vector<Token>> tokenize(std::string_view text);

// What a Text or QuotedName token stands for, given as it was written.
std::string unquote(std::string_view written);

}  // namespace weir::sql
