#include "sql/lexer.h"

#include <algorithm>

#include "base/time.h"
#include "data/encoding.h"

namespace weir::sql {
namespace {

using Kind = Token::Kind;

constexpr std::string_view kNoBreakSpace = "\u00A0";
constexpr std::string_view kCurlyQuotes[] = {"\u2018", "\u2019", "\u201A", "\u201C", "\u201D", "\u201E"};
constexpr std::string_view kLongSymbols[] = {"->>", "->", "=>", ":=", "::", "<=", ">=", "<>",
                                             "!=",  "==", "||", "//", "**", "<<", ">>"};
constexpr std::string_view kShortSymbols = "()[]{},;.:+-*/%^&|~<>=?$";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
         static_cast<unsigned char>(c) >= 0x80;
}
bool starts_with_curly_quote(std::string_view text) {
  return text.starts_with('\xE2') &&
         std::ranges::any_of(kCurlyQuotes, [&](std::string_view quote) { return text.starts_with(quote); });
}

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  Result<std::vector<Token>> run() {
    std::vector<Token> tokens;
    std::size_t last_end = 0;
    for (WEIR_TRY(skip_blanks()); at_ < text_.size(); WEIR_TRY(skip_blanks())) {
      start_ = at_;
      const Kind kind = WEIR_TRY(scan());
      if (!is_utf8(taken())) return fail_at(span(), "this is not UTF-8 text", "save the file as UTF-8");
      tokens.push_back({kind, span()});
      last_end = at_;
    }
    tokens.push_back({Kind::End, {static_cast<std::uint32_t>(last_end), 0}});
    return tokens;
  }

 private:
  std::string_view rest() const { return text_.substr(at_); }
  std::string_view taken() const { return text_.substr(start_, at_ - start_); }
  char peek(std::size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  Span span() const { return first(at_ - start_); }
  Span first(std::size_t bytes) const {
    return {static_cast<std::uint32_t>(start_), static_cast<std::uint32_t>(bytes)};
  }
  bool take(std::string_view prefix) {
    const bool found = rest().starts_with(prefix);
    if (found) at_ += prefix.size();
    return found;
  }

  Result<void> skip_blanks() {
    for (;;) {
      start_ = at_;
      if (peek() == ' ' || (peek() >= '\t' && peek() <= '\r')) {
        ++at_;
      } else if (take("--")) {
        at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
      } else if (take("/*")) {
        at_ = text_.find("*/", at_);
        if (at_ == std::string_view::npos)
          return fail_at(first(2), "this comment is never closed", "end it with */");
        at_ += 2;
      } else if (!take(kByteOrderMark) && !take(kNoBreakSpace)) {
        return {};
      }
    }
  }

  Result<Kind> scan() {
    const char c = peek();
    if (c == '\'' || c == '"') return scan_quoted(false);
    if ((c == 'e' || c == 'E') && peek(1) == '\'') {
      ++at_;
      return scan_quoted(true);
    }
    if (is_digit(c) || (c == '.' && is_digit(peek(1)))) return scan_number();
    if (starts_with_curly_quote(rest()))
      return fail_at(first(3), "this is a curly quote", "write text as 'text' and names as \"name\"");
    if (!is_letter(c)) return scan_symbol();
    skip_word();
    return Kind::Word;
  }

  void skip_word() {
    while ((is_letter(peek()) || is_digit(peek())) && !starts_with_curly_quote(rest()) &&
           !rest().starts_with(kNoBreakSpace))
      ++at_;
  }

  Result<Kind> scan_quoted(bool backslash_escapes) {
    const char quote = text_[at_++];
    while (at_ < text_.size()) {
      const char c = text_[at_++];
      if (c == quote && peek() != quote) return quote == '"' ? Kind::QuotedName : Kind::Text;
      if (c == quote || (c == '\\' && backslash_escapes)) ++at_;
    }
    return fail_at(first(1), "this quote is never closed",
                   fmt::format("end it with a straight {0}, and write {0}{0} for one inside it", quote));
  }

  void skip_digits() {
    while (is_digit(peek()) || (peek() == '_' && is_digit(peek(1)))) ++at_;
  }

  Result<Kind> scan_number() {
    if (take("0x") || take("0X") || take("0b")) {
      skip_word();
      return Kind::Number;
    }
    skip_digits();
    if (take(".")) skip_digits();
    const std::size_t sign = peek(1) == '+' || peek(1) == '-' ? 1 : 0;
    if ((peek() == 'e' || peek() == 'E') && is_digit(peek(1 + sign))) {
      at_ += 1 + sign;
      skip_digits();
    }
    const std::size_t end = at_;
    skip_word();
    if (at_ == end) return Kind::Number;
    if (parse_duration(taken()))
      return fail_at(span(), "a duration needs quotes", fmt::format("write '{}'", taken()));
    return fail_at(span(), "this is neither a number nor a name",
                   "a name that starts with a digit needs double quotes");
  }

  Result<Kind> scan_symbol() {
    if (rest().starts_with("&&")) return fail_at(first(2), "SQL has no &&", "write AND");
    if (std::ranges::any_of(kLongSymbols, [&](std::string_view symbol) { return take(symbol); }))
      return Kind::Symbol;
    const char c = text_[at_++];
    if (kShortSymbols.find(c) != std::string_view::npos) return Kind::Symbol;
    const char* hint = c == '`'   ? "names are quoted as \"name\""
                       : c == '!' ? "write NOT"
                       : c == '#' ? "a comment starts with --, and a topic filter is quoted as 'plant/#'"
                                  : "";
    return fail_at(span(), "unexpected character", hint);
  }

  std::string_view text_;
  std::size_t start_ = 0;
  std::size_t at_ = 0;
};

char unescape(char c) {
  constexpr std::string_view kLetters = "ntrbf", kControls = "\n\t\r\b\f";
  const std::size_t index = kLetters.find(c);
  return index == std::string_view::npos ? c : kControls[index];
}

}  // namespace

Result<std::vector<Token>> tokenize(std::string_view text) { return Lexer(text).run(); }

std::string unquote(std::string_view written) {
  const char quote = written.back();
  const bool backslash_escapes = written.front() != quote;
  std::string text;
  for (std::size_t i = backslash_escapes ? 2 : 1; i + 1 < written.size(); ++i) {
    const bool escapes = written[i] == quote || (backslash_escapes && written[i] == '\\');
    text += escapes ? unescape(written[++i]) : written[i];
  }
  return text;
}

}  // namespace weir::sql
