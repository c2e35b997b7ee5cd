#include "sql/grammar.h"

namespace weir::sql {

FromPtr Grammar::from() {
  Cursor::Nesting nesting(in_);
  const Span start = in_.here();
  FromPtr left = source();
  for (;;) {
    auto join = std::make_shared<From>();
    join->kind = From::Kind::Join;
    const bool cross = in_.more_items() || in_.accept("CROSS JOIN");
    if (!cross && !join_kind(*join)) return left;
    nesting.deepen();
    join->left = std::move(left);
    join->right = source();
    if (!cross && in_.accept("USING")) {
      join->using_columns = bracketed_names("a column");
    } else if (!cross) {
      in_.expect("ON");
      join->on = expression();
    }
    join->span = in_.since(start);
    left = std::move(join);
  }
}

bool Grammar::join_kind(From& join) {
  join.asof = in_.accept("ASOF");
  if (in_.at("RIGHT"))
    in_.fail(in_.here(), "RIGHT JOIN is not supported", "swap the sides and write LEFT JOIN");
  if (in_.at("FULL"))
    in_.fail(in_.here(), "FULL JOIN is not supported", "join a LEFT JOIN from each side with UNION ALL");
  in_.refuse("NATURAL", "name the columns with USING (...)");
  join.outer = in_.accept("LEFT");
  if (join.outer) in_.accept("OUTER");
  if (join.outer && !join.asof) join.asof = in_.accept("ASOF");
  if (!join.outer && !join.asof && !in_.accept("INNER")) return in_.accept("JOIN");
  in_.expect("JOIN");
  return true;
}

FromPtr Grammar::source() {
  const Span start = in_.here();
  std::shared_ptr<From> source = in_.at("( VALUES") ? values() : simple_source();
  if (source->alias.text.empty()) source->alias = in_.alias();
  if (!source->alias.text.empty() && in_.at("(")) {
    const bool unnests = source->call && source->call->name.text == "unnest" && in_.at(")", 2);
    if (unnests)
      source->alias = bracketed_names("a column").front();
    else
      in_.fail_expecting("the next clause");
  }
  if (!in_.accept("MATCH_RECOGNIZE")) return source;
  auto match = std::make_shared<From>();
  match->kind = From::Kind::Match;
  match->left = std::move(source);
  match->match = match_recognize();
  match->span = in_.since(start);
  match->alias = in_.alias();
  return match;
}

std::shared_ptr<From> Grammar::simple_source() {
  auto source = std::make_shared<From>();
  const Span start = in_.here();
  if (in_.at("LATERAL UNNEST")) in_.take();
  if (in_.accept("(")) {
    source->kind = From::Kind::Subquery;
    source->query = query();
    in_.expect(")");
  } else if (in_.is(Token::Kind::Text)) {
    source->kind = From::Kind::Function;
    source->call = call("file", start, {primary()});
  } else if (in_.at_name() && in_.at("(", 1)) {
    source->kind = From::Kind::Function;
    source->call = function_call();
  } else {
    source->name = in_.name("a stream, a table, topic(...) or file(...)");
    if (in_.at_any({".", "/"}))
      in_.fail(source->name.span, "a file or a topic needs quotes", "write 'data.csv' or topic('plant/#')");
  }
  source->span = in_.since(start);
  return source;
}

// (VALUES (1, 'a'), (2, 'b')) AS t(n, letter) is a UNION ALL of one SELECT a row.
std::shared_ptr<From> Grammar::values() {
  auto rows = std::make_shared<Query>();
  const Span start = in_.here();
  in_.expect("( VALUES");
  do {
    Select& row = rows->branches.emplace_back();
    row.span = in_.here();
    in_.expect("(");
    for (ExprPtr& value : expressions()) {
      const Span span = value->span;
      row.items.push_back({.expr = std::move(value),
                           .alias = {fmt::format("col{}", row.items.size()), false, span},
                           .span = span});
    }
    in_.close(")");
  } while (in_.more_items());
  in_.close(")");

  auto source = std::make_shared<From>();
  source->kind = From::Kind::Subquery;
  source->span = rows->span = in_.since(start);
  source->alias = in_.alias();
  const std::vector<Name> columns = in_.at("(") ? bracketed_names("a column") : std::vector<Name>();
  for (Select& row : rows->branches) {
    if (row.items.size() < columns.size())
      in_.fail(row.span, "this row has fewer values than there are columns");
    for (std::size_t i = 0; i < columns.size() && !in_.error(); ++i) row.items[i].alias = columns[i];
  }
  source->query = std::move(rows);
  return source;
}

}  // namespace weir::sql
