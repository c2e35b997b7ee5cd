#include <algorithm>
#include <numeric>

#include "sql/grammar.h"

namespace weir::sql {
namespace {

constexpr std::size_t kMaxPermutedParts = 10'000;

std::size_t count_parts(const Pattern& pattern) {
  std::size_t count = 1;
  for (const Pattern& part : pattern.parts) count += count_parts(part);
  return count;
}

Pattern without_lone_wrapper(Pattern pattern) {
  if (pattern.parts.size() == 1) return std::move(pattern.parts.front());
  return pattern;
}

}  // namespace

std::shared_ptr<const MatchRecognize> Grammar::match_recognize() {
  auto match = std::make_shared<MatchRecognize>();
  in_.expect("(");
  if (in_.begin("PARTITION BY")) match->partition_by = select_items();
  match->order_by = order_by();
  in_measures_ = true;
  if (in_.accept("MEASURES")) match->measures = select_items();
  match->all_rows = in_.accept("ALL");
  if (match->all_rows)
    in_.expect("ROWS PER MATCH");
  else if (in_.accept("ONE"))
    in_.expect("ROW PER MATCH");
  if (in_.accept("AFTER")) after_match(*match);
  in_.expect("PATTERN (");
  permuted_parts_ = 0;
  match->pattern = alternatives();
  in_.expect(")");
  if (in_.accept("WITHIN")) match->within = expression();
  in_.refuse("SUBSET");
  if (in_.accept("DEFINE")) {
    do {
      Name variable = in_.name("a pattern variable");
      in_.expect("AS");
      match->definitions.push_back({std::move(variable), expression()});
    } while (in_.more_items());
  }
  in_measures_ = false;
  in_.expect(")");
  return match;
}

void Grammar::after_match(MatchRecognize& match) {
  in_.expect("MATCH SKIP");
  if (in_.accept("PAST")) return in_.expect("LAST ROW");
  in_.expect("TO");
  if (in_.accept("NEXT ROW")) {
    match.skip = MatchRecognize::Skip::ToNextRow;
    return;
  }
  const bool first = !in_.accept("LAST") && in_.accept("FIRST");
  match.skip = first ? MatchRecognize::Skip::ToFirst : MatchRecognize::Skip::ToLast;
  match.skip_to = in_.name("a pattern variable");
}

Pattern Grammar::alternatives() {
  const Cursor::Nesting nesting(in_);
  Pattern pattern{.kind = Pattern::Kind::Alternation, .span = in_.here()};
  do pattern.parts.push_back(sequence());
  while (in_.accept("|"));
  pattern.span = in_.since(pattern.span);
  return without_lone_wrapper(std::move(pattern));
}

Pattern Grammar::sequence() {
  Pattern pattern{.kind = Pattern::Kind::Sequence, .span = in_.here()};
  do pattern.parts.push_back(quantified(pattern_part()));
  while (in_.at_name() || in_.at_any({"(", "^", "$", "{"}));
  pattern.span = in_.since(pattern.span);
  return without_lone_wrapper(std::move(pattern));
}

Pattern Grammar::pattern_part() {
  if (in_.at_any({"^", "$"})) in_.fail(in_.here(), "a pattern over a stream cannot be anchored with ^ or $");
  if (in_.at("{ -")) in_.fail(in_.here(), "{- ... -} is not supported", "filter on classifier() afterwards");
  if (in_.at("PERMUTE (")) return permutations();
  if (!in_.accept("(")) {
    Name variable = in_.name("a pattern variable");
    const Span span = variable.span;
    return {.variable = std::move(variable), .span = span};
  }
  Pattern group = alternatives();
  in_.expect(")");
  return group;
}

Pattern Grammar::quantified(Pattern part) {
  const auto count = [&] {
    const Span span = in_.here();
    const std::uint64_t number = in_.whole_number("a number of rows");
    if (number > UINT32_MAX) in_.fail(span, "this count is too large");
    return static_cast<std::uint32_t>(number);
  };
  Pattern repeat{.kind = Pattern::Kind::Repeat, .min = 0};
  if (in_.accept("+")) {
    repeat.min = 1;
  } else if (in_.accept("?")) {
    repeat.max = 1;
  } else if (!in_.at("{ -") && in_.accept("{")) {
    if (!in_.at(",")) repeat.min = count();
    if (!in_.accept(","))
      repeat.max = repeat.min;
    else if (!in_.at("}"))
      repeat.max = count();
    in_.expect("}");
  } else if (!in_.accept("*")) {
    return part;
  }
  repeat.reluctant = in_.accept("?");
  repeat.span = in_.since(part.span);
  if (repeat.max && *repeat.max < repeat.min) in_.fail(repeat.span, "the least count is above the greatest");
  repeat.parts.push_back(std::move(part));
  return repeat;
}

Pattern Grammar::permutations() {
  Pattern all{.kind = Pattern::Kind::Alternation, .span = in_.here()};
  in_.expect("PERMUTE (");
  std::vector<Pattern> parts;
  do parts.push_back(alternatives());
  while (in_.more_items());
  in_.close(")");
  all.span = in_.since(all.span);

  std::vector<std::size_t> order(parts.size());
  std::iota(order.begin(), order.end(), 0);
  do {
    Pattern& sequence = all.parts.emplace_back(Pattern{.kind = Pattern::Kind::Sequence, .span = all.span});
    for (const std::size_t index : order) sequence.parts.push_back(parts[index]);
    permuted_parts_ += count_parts(sequence);
    if (permuted_parts_ > kMaxPermutedParts)
      in_.fail(all.span, "this PERMUTE has too many orders", "permute at most six variables");
  } while (!in_.error() && std::next_permutation(order.begin(), order.end()));
  return all;
}

}  // namespace weir::sql
