#include "plan/planner.h"

#include "base/size.h"
#include "base/text.h"
#include "operators/history/history.h"
#include "plan/arguments.h"
#include "plan/scope.h"
#include "plan/steps.h"
#include "plan/udp.h"

namespace weir::plan {
namespace {

Result<void> read_rule_options(Builder& builder, std::span<const sql::NamedArg> options) {
  constexpr std::uint64_t kMost = 1'000'000'000;
  WEIR_TRY(
      check_options("a rule", options, {"latency", "max_keys", "max_buffer", "max_matches", "instances"}));
  operators::Limits& limits = builder.options.limits;
  if (const sql::Expr* latency = find_option(options, "latency"))
    builder.plan.latency = WEIR_TRY(duration_of(builder, *latency, 1));
  if (const sql::Expr* keys = find_option(options, "max_keys"))
    limits.keys = WEIR_TRY(count_of(builder, *keys, 1, kMost));
  if (const sql::Expr* matches = find_option(options, "max_matches"))
    limits.partial_matches = WEIR_TRY(count_of(builder, *matches, 1, kMost));
  if (const sql::Expr* buffer = find_option(options, "max_buffer")) {
    const auto bytes = parse_size(WEIR_TRY(text_of(builder, *buffer)));
    if (!bytes) return fail_at(buffer->span, "a size such as '256MiB' is needed here");
    limits.buffer_bytes = *bytes;
  }
  return {};
}

// The column of the topic that each row came on, unless rows may be made of several messages.
std::optional<ColumnId> topic_of_rows(Plan& plan) {
  if (plan.sources.size() != 1 || plan.sources.front().kind != Source::Kind::Topic || plan.stateful())
    return std::nullopt;
  std::vector<SourceColumn>& columns = plan.sources.front().columns;
  const auto named = std::ranges::find(columns, SourceColumn::Kind::Topic, &SourceColumn::kind);
  if (named != columns.end()) return named->id;
  return columns
      .emplace_back(SourceColumn{SourceColumn::Kind::Topic, {}, 0, "topic", plan.names.add("topic")})
      .id;
}

Result<void> add_table(Builder& builder, Relation& output, const sql::Statement& statement) {
  Exprs keys;
  for (const sql::Name& name : statement.key)
    keys.push_back(WEIR_TRY(output.resolve(path_of(name), name.span)));
  if (keys.empty() && !output.finite) {
    return fail_at(statement.name.span,
                   "a table of messages needs a KEY, to know which row a new one replaces",
                   "end it with KEY and a column");
  }
  const auto table = std::make_shared<operators::Table>(builder.keying(output, std::move(keys)));
  for (const ExprPtr& value : std::exchange(builder.plan.values, {})) table->add_value(value);
  if (const std::optional<ColumnId> topic = topic_of_rows(builder.plan)) table->follow_topics(*topic);
  builder.append(output, table);
  return {};
}

Result<void> check_named_header(const Source& source) {
  if (source.kind != Source::Kind::Topic) return {};
  std::vector<format::Field> fields;
  for (const SourceColumn& column : source.columns) {
    if (column.kind == SourceColumn::Kind::Field) fields.push_back(column.field);
  }
  return format::check_fields(*source.settings, fields);
}

// Stands for a function's parameters, to check its body.
class AnyNameScope final : public CatalogScope {
 public:
  using CatalogScope::CatalogScope;
  Result<ExprPtr> resolve(const Path& path, Span span) override {
    for (const std::string& name : parameters) {
      if (names_match(path[0], name)) return follow(expr::column(0), path, 1);
    }
    return fail_at(span, fmt::format("'{}' is not one of the function's parameters", path[0].name),
                   suggest(path[0].name, parameters));
  }
  // Its body may hold aggregates and the like, which only a query can place.
  Result<ExprPtr> intercept(const sql::Expr& call) override {
    if (!call.over && !is_aggregate_call(call) && call.name.text != "now")
      return CatalogScope::intercept(call);
    WEIR_TRY(bind_all(call.args, *this));
    return expr::column(0);
  }
  std::vector<std::string> parameters;
};

}  // namespace

Result<Plan> plan_statement(const Definition& definition, const Catalog& catalog, PlanOptions options) {
  const sql::Statement& statement = definition.statement;
  const bool creates = statement.kind == sql::Statement::Kind::Create;
  const bool is_table = creates && statement.object == sql::ObjectKind::Table;
  Builder builder(definition, catalog, options);
  builder.is_rule = creates && statement.object != sql::ObjectKind::Stream;
  WEIR_TRY(read_rule_options(builder, statement.options));
  const OffloadOptions offload = WEIR_TRY(read_offload_options(builder, statement.options));
  builder.replicates = builder.plan.latency && options.replicates && !options.input_ends;

  Relation output = WEIR_TRY(plan_query(builder, *statement.query));
  builder.order_finished_rows(output);
  if (const NamedColumn* own = output.bindings.front().find({"event_time"})) output.event_time = own->value;
  for (const NamedColumn& column : output.bindings.front().columns) {
    if (!column.starred) continue;
    builder.plan.columns.push_back(column.shown);
    builder.plan.values.push_back(column.value());
  }
  for (const sql::ExprPtr& sink : statement.sinks)
    builder.plan.sinks.push_back(WEIR_TRY(plan_sink(builder, output, *sink)));
  if (is_table) WEIR_TRY(add_table(builder, output, statement));
  Plan plan = builder.finish();
  for (const Source& source : plan.sources) WEIR_TRY(check_named_header(source));
  WEIR_TRY(plan_offload(plan, offload));
  return plan;
}

Result<std::set<std::string>> check_function(const Definition& definition, const Catalog& catalog) {
  const sql::Statement& statement = definition.statement;
  const std::string name = to_lower(statement.name.text);
  if (operators::find_aggregate(name) || operators::find_history_function(name)) {
    return fail_at(statement.name.span, fmt::format("{}() is built in", name), "choose another name");
  }
  Builder builder(definition, catalog, {});
  AnyNameScope scope(builder);
  for (const sql::Name& parameter : statement.parameters) scope.parameters.push_back(parameter.text);
  WEIR_TRY(expr::bind(*statement.body, scope));
  if (builder.plan.uses.contains("function " + name))
    return fail_at(statement.name.span, "a function cannot call itself");
  return builder.plan.uses;
}

}  // namespace weir::plan
