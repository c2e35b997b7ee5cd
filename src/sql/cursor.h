#pragma once

#include <initializer_list>

#include "sql/ast.h"
#include "sql/lexer.h"

namespace weir::sql {

// A place in the tokens. The first error is kept and moves the cursor to the end, where nothing matches, so
// the grammar unwinds without a check after every step.
//
// A phrase is keywords (in upper case) and symbols, separated by spaces: "GROUP BY", "FILTER (".
class Cursor {
 public:
  Cursor(std::string_view text, std::vector<Token> tokens) : text_(text), tokens_(std::move(tokens)) {}

  bool is(Token::Kind kind, std::size_t ahead = 0) const { return peek(ahead).kind == kind; }
  bool at(std::string_view phrase, std::size_t ahead = 0) const { return match(phrase, ahead) != 0; }
  bool at_any(std::initializer_list<std::string_view> phrases, std::size_t ahead = 0) const;
  // A word that cannot be a name, or a phrase that starts a clause.
  bool at_reserved() const;
  bool at_name() const { return is(Token::Kind::QuotedName) || (is(Token::Kind::Word) && !at_reserved()); }

  Span here() const { return peek(0).span; }
  Span previous() const { return tokens_[next_ == 0 ? 0 : next_ - 1].span; }
  // From `start` to the last token taken.
  Span since(Span start) const;
  std::string_view text(Span span) const { return text_.substr(span.offset, span.length); }
  std::string_view current() const { return text(here()); }

  std::string_view take();
  // A phrase that does not match is remembered, as something that the user may have misspelt.
  bool accept(std::string_view phrase);
  void expect(std::string_view phrase);
  // As accept, but once the first word is there the others must follow.
  bool begin(std::string_view phrase);
  void close(std::string_view bracket);
  // Takes the comma before another item of a list. A trailing comma is allowed.
  bool more_items();

  Name name(std::string_view what);
  // Reserved words too: after a dot or AS, and before `=>`.
  Name any_name(std::string_view what);
  // `AS name`, a bare name, or nothing.
  Name alias();
  std::uint64_t whole_number(std::string_view what);

  void fail(Span span, std::string message, std::string hint = {});
  void fail_expecting(std::string_view what, std::string hint = {});
  // For SQL that Weir knowingly lacks.
  void refuse(std::string_view phrase, std::string_view hint = {});
  const std::optional<Error>& error() const { return error_; }

  // Counts levels of nesting while it lives.
  class Nesting {
   public:
    explicit Nesting(Cursor& cursor) : cursor_(cursor), outer_(cursor.depth_) { deepen(); }
    ~Nesting() { cursor_.depth_ = outer_; }
    void deepen();

   private:
    Cursor& cursor_;
    int outer_;
  };

 private:
  const Token& peek(std::size_t ahead) const;
  std::size_t match(std::string_view phrase, std::size_t ahead) const;
  bool at_bare_alias() const;
  bool blame_misspelt_clause();

  std::string_view text_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  int depth_ = 0;
  std::vector<std::string_view> tried_;
  std::optional<std::size_t> last_bare_alias_;
  std::optional<Error> error_;
};

}  // namespace weir::sql
