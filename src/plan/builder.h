#pragma once

#include "operators/core/keyed_operator.h"
#include "operators/relational/junction.h"
#include "plan/planner.h"
#include "plan/relation.h"

namespace weir::plan {

// One plan in the making. The steps that use it are declared in steps.h.
class Builder {
 public:
  Builder(const Definition& definition, const Catalog& catalog, PlanOptions options)
      : catalog(catalog), options(options), text(definition.text.get()) {}

  std::size_t add_node(std::shared_ptr<operators::Operator> op, std::vector<std::size_t> inputs);
  void append(Relation& relation, std::shared_ptr<operators::Operator> op) {
    relation.node = add_node(std::move(op), {relation.node});
  }
  // In a rule with a `latency`, the operator is replicated, so `make` is kept and must hold copies of what it
  // needs.
  void append_keyed(Relation& relation, std::function<operators::OperatorPtr()> make);
  Result<void> filter(Relation& relation, ExprPtr condition);

  // Its sources will reject late rows.
  void depend_on_time(const Relation& relation);
  void put_in_time_order(Relation& relation);
  // A finished file's rows count in time order even where no operator waits for time, unless a query has
  // reordered them.
  void order_finished_rows(Relation& relation);
  operators::Keying keying(const Relation& relation, Exprs keys) const;

  // `add` is told of each new column. Its name is the expression's after `prefix`.
  Materialiser materialiser(std::string prefix, std::function<void(ColumnId, const ExprPtr&)> add);
  Materialiser materialiser(std::string prefix, operators::Compute& into);

  // Parts of planning take time that grows with the square of these sizes, and running takes stack.
  Result<void> check_size(Span span) const;
  // Refuses to measure time on whole files that have no `time`: their rows all have the same one.
  Result<void> check_has_time(const Relation& relation, Span span) const;

  // Prunes and connects the operators.
  Plan finish();

  Plan plan;
  const Catalog& catalog;
  PlanOptions options;
  const std::string* text;  // What spans index at the moment.
  bool replicates = false;
  bool is_rule = false;  // Or a table: it runs for good.
  bool sorted_later = false;
  int depth = 0;
  std::set<const Definition*> open_streams;
  // For a source and a column, the column's place among the source's.
  std::map<std::pair<std::size_t, SourceColumn::Key>, std::size_t> source_columns;

  // The WITH queries in reach, innermost last.
  std::vector<const sql::Query::With*> with;
};

}  // namespace weir::plan
