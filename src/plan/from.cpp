#include <algorithm>

#include "base/text.h"
#include "operators/relational/table_functions.h"
#include "plan/scope.h"
#include "plan/steps.h"

namespace weir::plan {
namespace {

// Each use of a stream is planned afresh, so streams of streams could otherwise multiply without end.
constexpr int kMaxDepth = 64;

std::optional<std::size_t> find_with(const Builder& builder, const sql::Name& name) {
  for (std::size_t i = builder.with.size(); i-- > 0;) {
    if (equals_ignoring_case(builder.with[i]->name.text, name.text)) return i;
  }
  return std::nullopt;
}

// Computed columns get an operator of their own, so that each is computed once however often it is used.
Result<Relation> plan_subquery(Builder& builder, const sql::Query& query, Span span) {
  if (builder.depth >= kMaxDepth)
    return fail_at(span, fmt::format("streams and subqueries may nest {} deep", kMaxDepth));
  ++builder.depth;
  Relation relation = WEIR_TRY(plan_query(builder, query));
  --builder.depth;
  std::shared_ptr<operators::Compute> compute;
  Materialiser into;
  for (NamedColumn& column : relation.bindings.front().columns) {
    if (!column.computed) continue;
    if (!compute) {
      builder.append(relation, compute = std::make_shared<operators::Compute>());
      into = builder.materialiser("", *compute);
    }
    column.value = lazy(into(column.value()));
    column.computed = false;
  }
  if (const NamedColumn* own = relation.bindings.front().find({"event_time"}))
    relation.event_time = own->value;
  relation.bindings.front().event_time = relation.event_time;
  return relation;
}

// A named query sees only the WITH queries before it.
Result<Relation> plan_with_first(Builder& builder, std::size_t visible, const sql::Query& query, Span span) {
  std::vector<const sql::Query::With*> all = builder.with;
  builder.with.resize(visible);
  Result<Relation> relation = plan_subquery(builder, query, span);
  builder.with = std::move(all);
  return relation;
}

Result<Relation> plan_stream(Builder& builder, const sql::Name& name, const Definition& stream) {
  builder.plan.uses.insert("stream " + to_lower(name.text));
  if (!builder.open_streams.insert(&stream).second)
    return fail_at(name.span, fmt::format("stream {} is built on itself", name.text));
  const std::string* outer = std::exchange(builder.text, stream.text.get());
  Result<Relation> relation = plan_with_first(builder, 0, *stream.statement.query, stream.statement.span);
  builder.text = outer;
  builder.open_streams.erase(&stream);
  if (relation || outer == stream.text.get()) return relation;
  return fail_at(name.span, relation.error().message, relation.error().hint);
}

Result<Relation> plan_named(Builder& builder, const sql::Name& name) {
  if (const std::optional<std::size_t> index = find_with(builder, name)) {
    return plan_with_first(builder, *index, *builder.with[*index]->query, name.span);
  }
  const Catalog& catalog = builder.catalog;
  if (const auto stream = catalog.streams.find(to_lower(name.text)); stream != catalog.streams.end()) {
    return plan_stream(builder, name, *stream->second);
  }
  if (const TableInfo* table = find_table(builder, name))
    return plan_table_scan(builder, to_lower(name.text), *table);

  std::vector<std::string> known;
  for (const auto* with : builder.with) known.push_back(with->name.text);
  for (const auto& [each, stream] : catalog.streams) known.push_back(each);
  for (const auto& [each, table] : catalog.tables) known.push_back(each);
  const std::string hint = suggest(name.text, known);
  return fail_at(name.span, fmt::format("there is no stream or table '{}'", name.text),
                 hint.empty() ? "read messages with topic('a/b'), and a file with 'name.csv'" : hint);
}

Result<Relation> plan_item(Builder& builder, const sql::From& from) {
  switch (from.kind) {
    case sql::From::Kind::Named: return plan_named(builder, from.name);
    case sql::From::Kind::Subquery: return plan_subquery(builder, *from.query, from.span);
    case sql::From::Kind::Join: return plan_join(builder, from);
    case sql::From::Kind::Match:
      return plan_match(builder, WEIR_TRY(plan_from(builder, *from.left)), *from.match);
    case sql::From::Kind::Function: break;
  }
  if (is_table_function(from)) return plan_table_function(builder, plan_one_row(builder), from, false);
  if (is_user_operator(builder, *from.call)) return plan_user_operator(builder, *from.call);
  return plan_source(builder, *from.call);
}

}  // namespace

Result<Relation> plan_from(Builder& builder, const sql::From& from) {
  Relation relation = WEIR_TRY(plan_item(builder, from));
  WEIR_TRY(builder.check_size(from.span));
  if (relation.bindings.size() == 1)
    relation.bindings.front().alias = from.alias.text.empty() ? from.name.text : from.alias.text;
  return relation;
}

bool is_table_function(const sql::From& from) {
  return from.kind == sql::From::Kind::Function && operators::find_table_function(from.call->name.text);
}

Result<Relation> plan_table_function(Builder& builder, Relation left, const sql::From& from,
                                     bool keep_empty) {
  const sql::Expr& syntax = *from.call;
  const operators::TableFunction& function = *operators::find_table_function(syntax.name.text);
  if (syntax.args.size() != function.arity || !syntax.named_args.empty())
    return fail_at(syntax.span, fmt::format("{}() takes {}", function.name, function.takes));
  RowScope scope(builder, left);
  operators::TableCall call{.arguments = WEIR_TRY(bind_all(syntax.args, scope)),
                            .spread_before = left.spread,
                            .keep_empty = keep_empty};
  const std::string name = from.alias.text.empty() ? syntax.name.text : from.alias.text;
  call.result = builder.plan.names.add(name);
  left.spread = call.spread = builder.plan.names.add("rows of " + name);
  left.bindings.push_back({.columns = {{{name}, lazy(expr::column(call.result))}}});
  builder.append(left, function.make(std::move(call)));
  return left;
}

const TableInfo* find_table(Builder& builder, const sql::Name& name) {
  const auto found = builder.catalog.tables.find(to_lower(name.text));
  if (found == builder.catalog.tables.end() || find_with(builder, name)) return nullptr;
  builder.plan.uses.insert("table " + found->first);
  return &found->second;
}

Binding bind_table(const TableInfo& table, const std::function<ExprPtr(std::size_t)>& column) {
  Binding binding;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const LazyExpr value = [column, i] { return column(i); };
    binding.columns.push_back({table.columns[i], value});
    if (table.columns[i].spread)
      binding.open = [value](const Path& path, Span, bool) { return follow(value(), path, 0); };
  }
  return binding;
}

}  // namespace weir::plan
