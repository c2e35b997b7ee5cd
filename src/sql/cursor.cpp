#include "sql/cursor.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "sql/parser.h"

namespace weir::sql {
namespace {

using Kind = Token::Kind;

constexpr std::size_t kLongestQuotedToken = 40;

std::string suggest_phrase(std::string_view word, std::span<const std::string_view> phrases) {
  std::vector<std::string> candidates, spellings;
  for (const std::string_view phrase : phrases) {
    if (phrase.front() < 'A' || phrase.front() > 'Z') continue;
    for (const std::string_view spelling : {phrase, phrase.substr(0, phrase.find(' '))}) {
      candidates.emplace_back(phrase.substr(0, phrase.find(" (")));
      spellings.emplace_back(spelling);
    }
  }
  const auto nearest = std::ranges::find(spellings, nearest_name(word, spellings));
  if (nearest == spellings.end()) return {};
  return fmt::format("did you mean {}?", candidates[nearest - spellings.begin()]);
}

}  // namespace

const Token& Cursor::peek(std::size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

std::size_t Cursor::match(std::string_view phrase, std::size_t ahead) const {
  for (std::size_t count = 1;; ++count) {
    const Token& token = peek(ahead + count - 1);
    const std::size_t length = token.span.length;
    const bool ends_alike = length == phrase.size() || (length < phrase.size() && phrase[length] == ' ');
    if (!ends_alike || !equals_ignoring_case(text(token.span), phrase.substr(0, length))) return 0;
    if (length == phrase.size()) return count;
    phrase.remove_prefix(length + 1);
  }
}

bool Cursor::at_any(std::initializer_list<std::string_view> phrases, std::size_t ahead) const {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return at(phrase, ahead); });
}

bool Cursor::at_reserved() const {
  return is(Kind::Word) &&
         (at_any({"SELECT", "FROM",  "WHERE",    "HAVING",   "QUALIFY",  "UNION",     "JOIN",
                  "INTO",   "AS",    "AND",      "OR",       "NOT",      "CASE",      "WHEN",
                  "THEN",   "ELSE",  "IN",       "IS",       "BETWEEN",  "DISTINCT",  "NULL",
                  "TRUE",   "FALSE", "GROUP BY", "ORDER BY", "ALARM BY", "ALARM WHEN"}) ||
          (at("LIMIT") && is(Kind::Number, 1)));
}

Span Cursor::since(Span start) const {
  const Span last = previous();
  return {start.offset, std::max(last.offset + last.length, start.offset) - start.offset};
}

std::string_view Cursor::take() {
  const std::string_view taken = current();
  if (!is(Kind::End)) ++next_;
  tried_.clear();
  return taken;
}

bool Cursor::accept(std::string_view phrase) {
  const std::size_t count = match(phrase, 0);
  if (count == 0) tried_.push_back(phrase);
  for (std::size_t i = 0; i < count; ++i) take();
  return count != 0;
}

void Cursor::expect(std::string_view phrase) {
  for (std::size_t start = 0; start < phrase.size();) {
    const std::string_view word = phrase.substr(start, phrase.find(' ', start) - start);
    if (!accept(word))
      return fail_expecting(word.size() == 1 ? fmt::format("'{}'", word) : std::string(word));
    start += word.size() + 1;
  }
}

bool Cursor::begin(std::string_view phrase) {
  if (!at(phrase.substr(0, phrase.find(' ')))) return accept(phrase);
  expect(phrase);
  return true;
}

void Cursor::close(std::string_view bracket) {
  if (!accept(bracket)) fail_expecting(fmt::format("',' or '{}'", bracket));
}

bool Cursor::more_items() {
  if (!accept(",")) return false;
  if (at("=>", 1) || at_any({"NOT", "CASE", "NULL", "TRUE", "FALSE"})) return true;
  const bool ends_list = is(Kind::End) || at_any({")", "]", "}", ";", "WITH (", "ONE ROW", "ALL ROWS",
                                                  "AFTER MATCH", "PATTERN (", "MEASURES"});
  return !ends_list && !at_reserved();
}

Name Cursor::name(std::string_view what) {
  if (!at_reserved()) return any_name(what);
  fail_expecting(what, fmt::format("as a name, it needs double quotes: \"{}\"", current()));
  return {};
}

Name Cursor::any_name(std::string_view what) {
  const Span span = here();
  if (is(Kind::Word)) return {std::string(take()), false, span};
  if (!is(Kind::QuotedName)) {
    fail_expecting(what, is(Kind::Text) ? "single quotes make text; a name takes double quotes" : "");
  } else if (span.length == 2) {
    fail(span, "a name cannot be empty", "empty text is written ''");
  } else {
    return {unquote(take()), true, span};
  }
  return {};
}

// A word that may start a clause is an alias only where the item plainly ends after it.
bool Cursor::at_bare_alias() const {
  if (!at_name()) return false;
  const bool starts_clause = at_any(
      {"ON",    "USING", "LEFT",  "RIGHT",   "FULL",     "INNER",  "CROSS",     "NATURAL", "ASOF",
       "GROUP", "ORDER", "LIMIT", "OFFSET",  "WINDOW",   "ALARM",  "KEY",       "WITH",    "MATCH_RECOGNIZE",
       "ONE",   "ALL",   "AFTER", "PATTERN", "MEASURES", "EXCEPT", "INTERSECT", "CREATE"});
  return !starts_clause || at_any({",", "FROM"}, 1);
}

Name Cursor::alias() {
  if (accept("AS")) {
    if (is(Kind::Text)) return {unquote(take()), true, previous()};
    return at("FROM") ? name("a name") : any_name("a name");
  }
  if (!at_bare_alias()) return {};
  last_bare_alias_ = next_;
  return any_name("a name");
}

std::uint64_t Cursor::whole_number(std::string_view what) {
  const std::string_view digits = current();
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc{} || end != digits.end()) fail_expecting(what);
  take();
  return number;
}

void Cursor::fail(Span span, std::string message, std::string hint) {
  if (!error_) error_ = Error{std::move(message), span, std::move(hint)};
  next_ = tokens_.size() - 1;
}

// In `FROM t WHER x`, WHER passes as an alias and the trouble shows only at the next token.
bool Cursor::blame_misspelt_clause() {
  constexpr std::string_view kClauses[] = {
      "FROM", "WHERE", "GROUP BY", "ORDER BY", "HAVING",          "QUALIFY", "LIMIT",   "ALARM",
      "JOIN", "LEFT",  "UNION",    "INTO",     "MATCH_RECOGNIZE", "AND",     "BETWEEN", "LIKE"};
  if (!last_bare_alias_ || *last_bare_alias_ + 1 != next_) return false;
  const Span alias = tokens_[*last_bare_alias_].span;
  std::string hint = suggest_phrase(text(alias), kClauses);
  if (hint.empty()) return false;
  fail(alias, fmt::format("unexpected '{}'", text(alias)), std::move(hint));
  return true;
}

void Cursor::fail_expecting(std::string_view what, std::string hint) {
  if (error_) return;
  if (hint.empty() && is(Kind::Word) && !at_reserved()) hint = suggest_phrase(current(), tried_);
  if (hint.empty() && blame_misspelt_clause()) return;
  std::string found = is(Kind::End) ? "the end" : is(Kind::QuotedName) ? "a name" : "text";
  if (!is(Kind::End) && here().length <= kLongestQuotedToken)
    found = is(Kind::Text) || is(Kind::QuotedName) ? std::string(current()) : fmt::format("'{}'", current());
  fail(here(), fmt::format("expected {}, found {}", what, found), std::move(hint));
}

void Cursor::refuse(std::string_view phrase, std::string_view hint) {
  if (at(phrase)) fail(here(), fmt::format("{} is not supported", phrase), std::string(hint));
}

void Cursor::Nesting::deepen() {
  if (++cursor_.depth_ > kMaxNesting)
    cursor_.fail(cursor_.here(), fmt::format("the SQL is nested more than {} levels deep", kMaxNesting));
}

}  // namespace weir::sql
