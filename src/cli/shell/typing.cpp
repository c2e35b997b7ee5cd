#include "cli/shell/typing.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "expr/function.h"
#include "operators/aggregate/aggregate.h"
#include "operators/history/history.h"
#include "operators/relational/table_functions.h"
#include "sql/lexer.h"

namespace weir::cli {
namespace {

using sql::Token;
using Words = std::vector<std::string>;

constexpr std::string_view kKeywords =
    "AFTER ALARM ALL AND AS ASOF BETWEEN BY CASE CLEAR CREATE DEFINE DESC DISTINCT DROP ELSE END EXPECT "
    "EXPLAIN FALSE FILTER FOR FROM FUNCTION GROUP HAVING IN INTERVAL INTO IS JOIN KEY LEFT LIKE LIMIT "
    "MATCH_RECOGNIZE MEASURES NOT NULL ON OR ORDER OVER PARTITION PATTERN PAUSE PRECEDING QUALIFY RANGE "
    "REPLACE RESUME ROWS RULE SELECT SHOW SILENT STREAM TABLE THEN TRUE UNION WHEN WHERE WITH WITHIN";
constexpr std::string_view kBuiltIn =
    "event_time hop now payload session topic tumble window_end window_start";

bool is_word_byte(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || (c & 0x80) != 0;
}

// Not a mistake, since more lines may come.
bool is_left_open(const Error& error) { return error.message.ends_with("never closed"); }

Words split(std::string_view text) {
  Words words;
  for (std::size_t end = 0; !text.empty(); text.remove_prefix(std::min(end + 1, text.size()))) {
    end = std::min(text.find(' '), text.size());
    words.emplace_back(text.substr(0, end));
  }
  return words;
}

void append(Words& all, const Words& more) { all.insert(all.end(), more.begin(), more.end()); }

// Keywords follow the case of what has been typed.
Words keywords(std::string_view list, std::string_view typed) {
  const bool lower = !typed.empty() && std::islower(static_cast<unsigned char>(typed[0])) != 0;
  return split(lower ? to_lower(list) : std::string(list));
}

Words functions() {
  Words words = expr::Library::standard().names();
  for (const auto& function : operators::aggregate_functions()) words.emplace_back(function.name);
  for (const auto& function : operators::history_functions()) words.emplace_back(function.name);
  return words;
}

// `previous` is the token before, in lower case.
Words candidates(std::string_view previous, std::string_view typed, const NameSource& names) {
  if (previous == "rule") return names("RULES");
  if (previous == "stream") return names("STREAMS");
  if (previous == "table") return names("TABLES");
  if (previous == "function") return names("FUNCTIONS");
  if (previous == "show") return keywords("FUNCTIONS RULES STREAMS TABLES", typed);
  if (previous == "into") return split("file( http( topic(");
  if (previous == "from" || previous == "join") {
    Words words = split("file( topic( udp(");
    for (const auto& function : operators::table_functions())
      words.push_back(std::string(function.name) + "(");
    append(words, names("STREAMS"));
    append(words, names("TABLES"));
    return words;
  }
  if (typed.empty()) return {};
  if (previous.empty() || previous == ";")
    return keywords("CREATE DROP EXPLAIN PAUSE RESUME SELECT SHOW WITH", typed);
  Words words = keywords(kKeywords, typed);
  append(words, split(kBuiltIn));
  append(words, functions());
  append(words, names("FUNCTIONS"));
  return words;
}

std::string_view last_token(const std::vector<Token>& tokens, std::string_view sql) {
  if (tokens.size() < 2) return {};
  const Span span = tokens[tokens.size() - 2].span;
  return sql.substr(span.offset, span.length);
}

}  // namespace

Progress progress_of(std::string_view sql) {
  const Result<std::vector<Token>> tokens = sql::tokenize(sql);
  // The server explains a mistake.
  const bool ends =
      tokens ? last_token(*tokens, sql) == ";" : !is_left_open(tokens.error()) && trim(sql).ends_with(';');
  if (ends) return Progress::kFinished;
  return tokens && tokens->size() == 1 ? Progress::kEmpty : Progress::kUnfinished;
}

Completion complete(std::string_view sql, const NameSource& names) {
  std::size_t start = sql.size();
  while (start > 0 && is_word_byte(sql[start - 1])) --start;
  const std::string_view before = sql.substr(0, start), typed = sql.substr(start);
  const Result<std::vector<Token>> tokens = sql::tokenize(before);
  if (!tokens) return {typed.size()};
  Words words = candidates(to_lower(last_token(*tokens, before)), typed, names);
  std::erase_if(words, [&](std::string_view word) {
    return !equals_ignoring_case(word.substr(0, typed.size()), typed);
  });
  // Some words are both keywords and functions.
  std::ranges::stable_sort(words, {}, to_lower);
  words.erase(std::ranges::unique(words, equals_ignoring_case).begin(), words.end());
  return {typed.size(), std::move(words)};
}

}  // namespace weir::cli
