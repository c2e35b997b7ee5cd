#include "plan/builder.h"

#include <fmt/core.h>

#include <algorithm>

#include "operators/replicas/replicated.h"

namespace weir::plan {
namespace {

using operators::ColumnList;

void prune_source(Source& source, ColumnList columns) {
  for (const SourceColumn& column : source.columns) {
    if (column.kind == SourceColumn::Kind::EventTime) operators::need(columns, column.id);
  }
  source.delivered = columns;
  operators::need(columns, Exprs{source.condition, source.time});
  std::ranges::sort(columns);
  std::erase_if(source.columns,
                [&](const SourceColumn& column) { return !std::ranges::binary_search(columns, column.id); });
}

void prune(Plan& plan, std::size_t index, ColumnList columns) {
  Plan::Node& node = plan.nodes[index];
  node.wanted = columns;
  node.op->prune(columns, plan.names);
  if (node.source) return prune_source(plan.sources[*node.source], std::move(columns));
  for (const std::size_t input : node.inputs) {
    plan.nodes[input].op->connect(node.op.get());
    prune(plan, input, columns);
  }
}

}  // namespace

std::size_t Builder::add_node(std::shared_ptr<operators::Operator> op, std::vector<std::size_t> inputs) {
  plan.nodes.push_back({std::move(op), std::move(inputs), std::nullopt});
  return plan.nodes.size() - 1;
}

void Builder::append_keyed(Relation& relation, std::function<operators::OperatorPtr()> make) {
  if (!replicates) return append(relation, make());
  const auto replicated = std::make_shared<operators::Replicated>(std::move(make));
  plan.replicated.push_back(replicated.get());
  append(relation, replicated);
}

// Replicas share nothing, so each key group has its share of a limit, with room for chance.
operators::Keying Builder::keying(const Relation& relation, Exprs keys) const {
  operators::Limits limits = options.limits;
  if (replicates) {
    limits.keys = std::min(limits.keys, limits.keys * 5 / 4 / operators::kKeyGroups + 16);
    limits.buffer_bytes /= 16;
  }
  return {std::move(keys), relation.time, limits};
}

Result<void> Builder::filter(Relation& relation, ExprPtr condition) {
  if (const std::optional<std::size_t> index = plan.nodes[relation.node].source) {
    ExprPtr& first = plan.sources[*index].condition;
    first = first ? WEIR_TRY(expr::call("and", {first, condition})) : condition;
  } else {
    append(relation, operators::make_filter(std::move(condition)));
  }
  return {};
}

void Builder::depend_on_time(const Relation& relation) {
  for (const std::size_t source : relation.sources) plan.sources[source].rejects_by_time = true;
}

void Builder::put_in_time_order(Relation& relation) {
  depend_on_time(relation);
  if (!std::exchange(relation.ordered, true)) {
    append(relation, operators::make_time_order(
                         {relation.time, std::exchange(relation.tie, std::nullopt), options.limits}));
  }
  plan.nodes[relation.node].order_is_relied_on = true;
}

void Builder::order_finished_rows(Relation& relation) {
  const auto is_timed_file = [this](std::size_t source) {
    return plan.sources[source].finished && plan.sources[source].time;
  };
  if (!relation.rearranged && std::all_of(relation.sources.begin(), relation.sources.end(), is_timed_file))
    put_in_time_order(relation);
}

Materialiser Builder::materialiser(std::string prefix, std::function<void(ColumnId, const ExprPtr&)> add) {
  auto made = std::make_shared<std::vector<std::pair<ExprPtr, ExprPtr>>>();
  return [this, made, prefix = std::move(prefix), add = std::move(add)](const ExprPtr& value) {
    for (const auto& [known, column] : *made) {
      if (expr::equal(*known, *value)) return column;
    }
    const ColumnId id = plan.names.add(prefix + plan.names.sql(value));
    add(id, value);
    return made->emplace_back(value, expr::column(id)).second;
  };
}

Materialiser Builder::materialiser(std::string prefix, operators::Compute& into) {
  return materialiser(std::move(prefix), [&into](ColumnId id, const ExprPtr& value) { into.add(id, value); });
}

Result<void> Builder::check_size(Span span) const {
  constexpr std::size_t kMaxOperators = 1000, kMaxColumns = 16'384;
  if (plan.nodes.size() > kMaxOperators)
    return fail_at(span, fmt::format("a query may have {} operators", kMaxOperators));
  if (plan.names.size() > kMaxColumns)
    return fail_at(span, fmt::format("a query may read and compute {} columns", kMaxColumns));
  return {};
}

Result<void> Builder::check_has_time(const Relation& relation, Span span) const {
  const auto is_untimed_file = [this](std::size_t index) {
    const Source& source = plan.sources[index];
    return source.kind == Source::Kind::File && source.finished && !source.time;
  };
  if (!std::all_of(relation.sources.begin(), relation.sources.end(), is_untimed_file)) return {};
  return fail_at(span, "this goes by event_time, and the file's rows have none",
                 fmt::format("name the column that holds it: file('{}', time => ...)",
                             plan.sources[relation.sources.front()].target));
}

Plan Builder::finish() {
  ColumnList columns;
  operators::need(columns, plan.values);
  for (const Sink& sink : plan.sinks) {
    operators::need(columns, sink.fills);
    operators::need(columns, sink.text);
  }
  prune(plan, plan.nodes.size() - 1, std::move(columns));
  plan.limit = dynamic_cast<const operators::Limit*>(&plan.root());
  return std::move(plan);
}

}  // namespace weir::plan
