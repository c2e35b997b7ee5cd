#include <algorithm>

#include "plan/scope.h"
#include "plan/steps.h"

namespace weir::plan {
namespace {

// The branches of a UNION ALL, and the inlet that each comes through.
struct Branches {
  Builder* builder;
  std::vector<Relation> relations;
  std::vector<operators::Inlet*> inlets;

  // A column that holds each branch's own value.
  ExprPtr unite(const Exprs& values) const {
    const ColumnId id = builder->plan.names.add(builder->plan.names.sql(values.front()));
    for (std::size_t i = 0; i < values.size(); ++i) inlets[i]->add(id, values[i]);
    return expr::column(id);
  }
  template <typename ValueOf>
  ExprPtr unite_each(ValueOf value_of) const {
    Exprs values;
    for (const Relation& relation : relations) values.push_back(value_of(relation));
    return unite(values);
  }
};

std::vector<const NamedColumn*> selected(const Relation& relation) {
  std::vector<const NamedColumn*> columns;
  for (const NamedColumn& column : relation.bindings.front().columns) {
    if (column.starred) columns.push_back(&column);
  }
  return columns;
}

Result<void> check_same_shape(const Relation& first, const Relation& other, Span span) {
  const auto a = selected(first), b = selected(other);
  const auto alike = [](const NamedColumn* x, const NamedColumn* y) {
    return x->shown.spread == y->shown.spread;
  };
  if (std::equal(a.begin(), a.end(), b.begin(), b.end(), alike)) return {};
  return fail_at(span,
                 "each SELECT of a UNION ALL needs the same number of columns, with any * in the same place");
}

Binding unite_columns(const std::shared_ptr<const Branches>& branches) {
  Binding binding;
  const std::vector<const NamedColumn*> columns = selected(branches->relations.front());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const ExprPtr value =
        branches->unite_each([i](const Relation& branch) { return selected(branch)[i]->value(); });
    binding.columns.push_back({columns[i]->shown, lazy(value)});
  }
  if (!std::all_of(branches->relations.begin(), branches->relations.end(), std::mem_fn(&Relation::is_open)))
    return binding;
  auto known = std::make_shared<std::map<std::string, ExprPtr>>();
  binding.open = [branches, known](const Path& path, Span span, bool optional) -> Result<ExprPtr> {
    ExprPtr& column = (*known)[spell(path)];
    if (column) return column;
    Exprs values;
    for (const Relation& branch : branches->relations) {
      const ExprPtr listed = WEIR_TRY(branch.find_listed(path, span));
      values.push_back(listed ? listed : WEIR_TRY(branch.open(path, span, optional)));
    }
    return column = branches->unite(values);
  };
  return binding;
}

Result<Relation> plan_union(Builder& builder, const sql::Query& query) {
  const auto junction = std::make_shared<operators::Junction>();
  const auto branches = std::make_shared<Branches>(Branches{&builder});
  Relation result{.finite = true};
  std::vector<std::size_t> inputs;
  for (const sql::Select& select : query.branches) {
    Relation& branch = branches->relations.emplace_back(WEIR_TRY(plan_select(builder, select, nullptr)));
    WEIR_TRY(check_same_shape(branches->relations.front(), branch, select.span));
    std::unique_ptr<operators::Inlet> inlet = junction->make_inlet();
    branches->inlets.push_back(inlet.get());
    inputs.push_back(builder.add_node(std::move(inlet), {branch.node}));
    result.finite &= branch.finite;
    result.rearranged |= branch.rearranged;
    result.sources.insert(result.sources.end(), branch.sources.begin(), branch.sources.end());
  }
  result.node = builder.add_node(junction, inputs);
  result.bindings = {unite_columns(branches)};
  result.set_time(
      branches->unite_each([](const Relation& branch) { return expr::column(branch.time); })->column);
  result.tie =
      branches
          ->unite_each([](const Relation& branch) {
            return branch.tie
                       ? expr::column(*branch.tie)
                       : expr::constant(Value::integer(static_cast<std::int64_t>(branch.sources.front())));
          })
          ->column;
  if (query.order_by.empty()) return result;

  RowScope scope(builder, result);
  Exprs keys;
  for (const sql::OrderItem& item : query.order_by) {
    const std::optional<std::size_t> index = WEIR_TRY(ordinal(*item.expr, selected(result).size()));
    keys.push_back(index ? selected(result)[*index]->value() : WEIR_TRY(expr::bind(*item.expr, scope)));
  }
  WEIR_TRY(add_sort(builder, result, query, keys));
  return result;
}

}  // namespace

Result<std::optional<std::size_t>> ordinal(const sql::Expr& syntax, std::size_t columns) {
  if (syntax.kind != sql::Expr::Kind::Literal || !syntax.literal.get().is(Type::Int)) return std::nullopt;
  const auto number = static_cast<std::size_t>(syntax.literal.get().as_int());
  if (number < 1 || number > columns)
    return fail_at(syntax.span, fmt::format("the columns are numbered from 1 to {}", columns));
  return number - 1;
}

Result<void> add_sort(Builder& builder, Relation& relation, const sql::Query& query, const Exprs& keys) {
  if (!relation.finite) {
    return fail_at(query.order_by.front().expr->span, "ORDER BY needs input that ends, and a topic does not",
                   "rows already come in time order for each key");
  }
  std::vector<operators::SortKey> order;
  for (std::size_t i = 0; i < keys.size(); ++i)
    order.push_back({keys[i], query.order_by[i].descending, query.order_by[i].nulls_first});
  const auto keep = query.limit ? std::optional(*query.limit + query.offset) : std::nullopt;
  builder.append(relation, operators::make_sort(std::move(order), keep, builder.options.limits));
  relation.ordered = false;
  relation.rearranged = true;
  return {};
}

Result<Relation> plan_query(Builder& builder, const sql::Query& query) {
  const std::size_t outer_with = builder.with.size();
  for (const sql::Query::With& with : query.with) builder.with.push_back(&with);
  const bool sorted_outside =
      std::exchange(builder.sorted_later, builder.sorted_later || !query.order_by.empty());
  Relation relation =
      WEIR_TRY(query.branches.size() == 1 ? plan_select(builder, query.branches.front(), &query)
                                          : plan_union(builder, query));
  if (query.limit || query.offset > 0) {
    if (builder.is_rule && !relation.finite)
      return fail_at(query.span, "LIMIT needs input that ends, and a rule's does not");
    builder.order_finished_rows(relation);
    builder.append(relation, std::make_shared<operators::Limit>(query.offset, query.limit));
  }
  WEIR_TRY(builder.check_size(query.span));
  builder.sorted_later = sorted_outside;
  builder.with.resize(outer_with);
  return relation;
}

}  // namespace weir::plan
