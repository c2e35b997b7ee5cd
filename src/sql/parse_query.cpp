#include <utility>

#include "sql/grammar.h"

namespace weir::sql {
namespace {

Select select_all(FromPtr from) {
  Select select;
  select.span = from->span;
  select.items.push_back({.text = "*", .span = from->span});
  select.from = std::move(from);
  return select;
}

}  // namespace

QueryPtr Grammar::query() {
  const Cursor::Nesting nesting(in_);
  Windows outer_windows = std::exchange(windows_, {});
  auto query = std::make_shared<Query>();
  const Span start = in_.here();
  if (in_.accept("WITH")) with_clause(*query);
  branches(*query);
  query->order_by = order_by();
  substitute_windows();
  if (in_.accept("LIMIT")) query->limit = in_.whole_number("a number of rows");
  if (in_.accept("OFFSET")) query->offset = in_.whole_number("a number of rows");
  query->span = in_.since(start);
  windows_ = std::move(outer_windows);

  // Brackets around a whole query change nothing.
  const Select& only = query->branches.front();
  const bool bare =
      query->with.empty() && query->branches.size() == 1 && query->span.length == only.span.length;
  return bare && only.from && only.from->query && only.from->span.offset == start.offset ? only.from->query
                                                                                         : query;
}

void Grammar::with_clause(Query& query) {
  in_.refuse("RECURSIVE");
  do {
    Name name = in_.name("a name for the query");
    if (in_.at("(")) in_.fail_expecting("AS", "name the columns inside the query, with AS");
    in_.expect("AS (");
    query.with.push_back({std::move(name), this->query()});
    in_.expect(")");
  } while (in_.more_items());
}

void Grammar::branches(Query& query) {
  do {
    windows_ = {};
    query.branches.push_back(in_.at("(") ? select_all(simple_source()) : select());
    in_.refuse("EXCEPT", "use a LEFT JOIN, and keep the rows with no match");
    in_.refuse("INTERSECT", "use a JOIN");
    if (in_.at("UNION") && !in_.at("ALL", 1))
      in_.fail(in_.here(), "UNION without ALL is not supported",
               "write UNION ALL, with SELECT DISTINCT around it if needed");
    in_.refuse("UNION ALL BY NAME", "list the columns in the same order");
  } while (in_.accept("UNION ALL"));
}

Select Grammar::select() {
  Select select;
  const Span start = in_.here();
  if (in_.accept("FROM")) {
    select = select_all(from());
  } else if (!in_.at("SELECT")) {
    in_.expect("SELECT");
  }
  if (in_.accept("SELECT")) {
    in_.refuse("DISTINCT ON", "use GROUP BY with first() or last()");
    select.distinct = in_.accept("DISTINCT");
    if (in_.at("ALL") && !in_.at_any({",", "FROM", "AS"}, 1)) in_.take();
    select.items = select_items();
    if (!select.from && in_.accept("FROM")) select.from = from();
  }
  select_clauses(select);
  substitute_windows();
  select.span = in_.since(start);
  return select;
}

void Grammar::select_clauses(Select& select) {
  if (in_.accept("WHERE")) select.where = expression();
  if (in_.accept("ALARM")) select.alarm = alarm();
  if (in_.begin("GROUP BY")) {
    for (const std::string_view sets : {"GROUPING SETS", "ROLLUP (", "CUBE ("})
      if (in_.at(sets))
        in_.fail(in_.here(), "grouping sets are not supported", "join the groupings with UNION ALL");
    select.group_by_all = in_.accept("ALL");
    if (!select.group_by_all || in_.more_items()) select.group_by = expressions();
  }
  if (in_.accept("HAVING")) select.having = expression();
  if (in_.accept("WINDOW")) window_clause();
  if (in_.accept("QUALIFY")) select.qualify = expression();
  if (in_.accept("WINDOW")) window_clause();
  if (in_.at_any({"WHERE", "ALARM", "GROUP BY", "HAVING"}))
    in_.fail(in_.here(), fmt::format("{} is out of place", in_.current()),
             "clauses come once each, in this order: FROM, WHERE, ALARM, GROUP BY, HAVING, QUALIFY, ORDER "
             "BY, LIMIT");
}

std::vector<SelectItem> Grammar::select_items() {
  std::vector<SelectItem> items;
  do items.push_back(select_item());
  while (in_.more_items());
  return items;
}

SelectItem Grammar::select_item() {
  SelectItem item;
  const Span start = in_.here();
  if (in_.at(". *", 1)) {
    item.star_of = in_.name("a source's name");
    in_.take();
  }
  if (in_.accept("*")) {
    in_.refuse("REPLACE", "write * EXCLUDE (x), ... AS x");
    if (in_.accept("EXCLUDE") || in_.accept("EXCEPT"))
      item.exclude = in_.at("(") ? bracketed_names("a column") : std::vector{in_.name("a column")};
  } else {
    item.expr = expression();
  }
  item.text = in_.text(in_.since(start));
  if (item.expr) item.alias = in_.alias();
  item.span = in_.since(start);
  return item;
}

std::vector<OrderItem> Grammar::order_by() {
  std::vector<OrderItem> items;
  in_.refuse("ORDER BY ALL", "list the columns");
  if (!in_.begin("ORDER BY")) return items;
  do {
    OrderItem item{expression()};
    item.descending = !in_.accept("ASC") && in_.accept("DESC");
    item.nulls_first = !in_.accept("NULLS LAST") && in_.accept("NULLS FIRST");
    items.push_back(std::move(item));
  } while (in_.more_items());
  return items;
}

Alarm Grammar::alarm() {
  Alarm alarm;
  const Span start = in_.previous();
  if (in_.accept("BY")) alarm.by = expressions();
  in_.expect("WHEN");
  if (in_.accept("SILENT")) {
    in_.expect("FOR");
    alarm.hold = expression();
    if (in_.accept("EXPECT")) alarm.expect = in_.name("a table");
    if (in_.at("CLEAR"))
      in_.fail(in_.here(), "a SILENT alarm has no CLEAR WHEN", "the key's next row clears it");
  } else {
    alarm.when = expression();
    if (in_.accept("FOR")) alarm.hold = expression();
    if (in_.accept("CLEAR")) {
      in_.expect("WHEN");
      alarm.clear_when = expression();
      if (in_.accept("FOR")) alarm.clear_hold = expression();
    }
  }
  alarm.span = in_.since(start);
  return alarm;
}

}  // namespace weir::sql
