#include <algorithm>

#include "base/text.h"
#include "operators/pattern/pattern.h"
#include "plan/arguments.h"
#include "plan/history_calls.h"
#include "plan/steps.h"
#include "plan/udp.h"

namespace weir::plan {
namespace {

using operators::PatternSpec;
constexpr std::uint64_t kMaxNavigationRows = 10'000;

// The argument of an aggregate or of PREV: an expression over one row, of at most one variable.
class OneRowScope final : public RowScope {
 public:
  OneRowScope(Builder& builder, const Relation& relation, const PatternSpec& spec, HistoryCalls& history)
      : RowScope(builder, relation), spec_(spec), history_(history) {}

  Result<ExprPtr> resolve(const Path& path, Span span) override {
    WEIR_TRY(builder_.check_size(span));
    const std::optional<std::uint32_t> named = spec_.automaton.find_variable(path[0].name);
    // A bare variable is its rows, as in count(A.*).
    if (named && path.size() == 1 && counts_rows) {
      variable = named;
      return expr::column(relation_.time);
    }
    if (!named || path.size() == 1 || path[1].index) return relation_.resolve(path, span);
    if (variable && variable != named)
      return fail_at(span, "one aggregate or PREV cannot mix pattern variables");
    variable = named;
    return relation_.resolve({path.begin() + 1, path.end()}, span);
  }

  Result<ExprPtr> intercept(const sql::Expr& call) override {
    if (call.name.text == "classifier") return expr::column(spec_.classifier);
    if (call.name.text != "prev") return RowScope::intercept(call);
    if (call.args.empty() || call.args.size() > 2)
      return fail_at(call.span, "this is written PREV(x) or PREV(x, rows)");
    const std::uint64_t rows =
        call.args.size() == 2 ? WEIR_TRY(count_of(builder_, *call.args[1], 0, kMaxNavigationRows)) : 1;
    const ExprPtr value = WEIR_TRY(expr::bind(*call.args[0], *this));
    operators::ColumnList read;
    operators::need(read, value);
    if (operators::contains(read, spec_.classifier))
      return fail_at(call.span, "PREV cannot take CLASSIFIER()");
    const ExprPtr offset = expr::constant(Value::integer(static_cast<std::int64_t>(rows)));
    return history_.add(spec_.keying.keys,
                        {operators::find_history_function("lag"), {value, offset, nullptr}});
  }

  std::optional<std::uint32_t> variable;
  bool counts_rows = false;

 private:
  const PatternSpec& spec_;
  HistoryCalls& history_;
};

// A DEFINE condition or a measure. All that it says of other rows becomes a term.
class MatchScope final : public RowScope {
 public:
  MatchScope(Builder& builder, const Relation& relation, PatternSpec& spec, HistoryCalls& history,
             std::optional<std::uint32_t> defined)
      : RowScope(builder, relation), spec_(spec), history_(history), defined_(defined) {}

  Result<ExprPtr> resolve(const Path& path, Span span) override {
    OneRowScope row = one_row();
    const ExprPtr value = WEIR_TRY(row.resolve(path, span));
    return at_last_row(value, row.variable);
  }

  Result<ExprPtr> intercept(const sql::Expr& call) override {
    const std::string& name = call.name.text;
    if (name == "classifier") return expr::column(spec_.classifier);
    if (name == "match_number" && !defined_) return expr::column(spec_.match_number);
    if (name == "match_rowtime") return relation_.event_time();
    if (name == "next")
      return fail_at(call.span, "NEXT would wait for rows to come",
                     "add a variable for the next row, and use PREV there");
    if (name == "running" || name == "final") {
      const bool outer = std::exchange(final_, name == "final");
      Result<ExprPtr> value = expr::bind(*call.args.at(0), *this);
      final_ = outer;
      return value;
    }
    OneRowScope row = one_row();
    if (name == "prev") {
      const ExprPtr value = WEIR_TRY(row.intercept(call));
      return at_last_row(value, row.variable);
    }
    if (!is_aggregate_call(call)) return RowScope::intercept(call);
    sql::Expr aggregate = call;
    if (call.args.size() == 2 && (name == "first" || name == "last"))
      aggregate.name.text = name == "first" ? "after_first" : "before_last";
    row.counts_rows = name == "count";
    const operators::AggregateCall bound = WEIR_TRY(bind_aggregate(builder_, aggregate, row));
    return add_term(bound, row.variable);
  }

 private:
  OneRowScope one_row() { return {builder_, relation_, spec_, history_}; }

  Result<ExprPtr> at_last_row(const ExprPtr& value, std::optional<std::uint32_t> variable) {
    if ((!variable && !final_) || (variable && variable == defined_)) return value;
    return add_term({operators::find_aggregate("last"), {value}}, variable);
  }

  Result<ExprPtr> add_term(operators::AggregateCall call, std::optional<std::uint32_t> variable) {
    if (variable) {
      const ExprPtr name = expr::constant(Value::text(spec_.automaton.variables()[*variable]));
      const ExprPtr is_variable = WEIR_TRY(expr::call("=", {expr::column(spec_.classifier), name}));
      call.filter = call.filter ? WEIR_TRY(expr::call("and", {is_variable, call.filter})) : is_variable;
    }
    operators::MatchTerms& terms = defined_ ? spec_.defines : spec_.measures;
    terms.outputs.push_back(
        builder_.plan.names.add((final_ ? "final " : "") + call.describe(builder_.plan.names)));
    terms.calls.push_back(std::move(call));
    terms.final.push_back(final_);
    return expr::column(terms.outputs.back());
  }

  PatternSpec& spec_;
  HistoryCalls& history_;
  std::optional<std::uint32_t> defined_;
  bool final_ = false;
};

Result<std::uint32_t> variable_named(const PatternSpec& spec, const sql::Name& name) {
  if (const std::optional<std::uint32_t> variable = spec.automaton.find_variable(name.text)) return *variable;
  return fail_at(name.span, fmt::format("the pattern has no variable {}", name.text),
                 suggest(name.text, spec.automaton.variables()));
}

Result<void> bind_definitions(Builder& builder, const Relation& input, const sql::MatchRecognize& match,
                              PatternSpec& spec, HistoryCalls& history) {
  spec.conditions.resize(spec.automaton.variables().size());
  for (const sql::MatchRecognize::Definition& definition : match.definitions) {
    const std::uint32_t variable = WEIR_TRY(variable_named(spec, definition.variable));
    if (spec.conditions[variable]) return fail_at(definition.variable.span, "this variable is defined twice");
    MatchScope scope(builder, input, spec, history, variable);
    spec.conditions[variable] = WEIR_TRY(expr::bind(*definition.condition, scope));
  }
  for (ExprPtr& condition : spec.conditions) {
    if (!condition) condition = expr::constant(Value::boolean(true));
  }
  return {};
}

}  // namespace

Result<Relation> plan_match(Builder& builder, Relation input, const sql::MatchRecognize& match) {
  operators::ColumnNames& names = builder.plan.names;
  auto automaton = WEIR_TRY(operators::Automaton::compile(match.pattern));
  PatternSpec spec{.keying = builder.keying(input, {}),
                   .automaton = std::move(automaton),
                   .skip = match.skip,
                   .all_rows = match.all_rows,
                   .classifier = names.add("classifier()"),
                   .match_number = names.add("match_number()"),
                   .decided = names.add("decided")};
  if (match.within) spec.within = WEIR_TRY(duration_of(builder, *match.within, 1));
  if (!match.skip_to.text.empty()) spec.skip_to = WEIR_TRY(variable_named(spec, match.skip_to));

  RowScope rows(builder, input);
  WEIR_TRY(check_time_order(match.order_by, builder, input, rows));
  const auto compute = std::make_shared<operators::Compute>();
  const Materialiser into = builder.materialiser("", *compute);
  Binding output;
  for (const sql::SelectItem& key : match.partition_by) {
    spec.keying.keys.push_back(WEIR_TRY(expr::bind(*key.expr, rows)));
    output.columns.push_back({{output_name(key)}, lazy(into(spec.keying.keys.back()))});
  }
  HistoryCalls history(builder);
  WEIR_TRY(bind_definitions(builder, input, match, spec, history));
  for (const sql::SelectItem& measure : match.measures) {
    MatchScope scope(builder, input, spec, history, std::nullopt);
    const ExprPtr value = WEIR_TRY(expr::bind(*measure.expr, scope));
    output.columns.push_back({{output_name(measure)}, lazy(into(value))});
  }
  if (match.all_rows) {
    for (const Binding& binding : input.bindings) {
      std::copy_if(binding.columns.begin(), binding.columns.end(), std::back_inserter(output.columns),
                   [&](const NamedColumn& column) {
                     return column.shown.spread || !output.find({column.shown.name});
                   });
    }
    if (input.is_open())
      output.open = [input](const Path& path, Span span, bool optional) {
        return input.open(path, span, optional);
      };
  }

  history.add_operators(input);
  builder.put_in_time_order(input);
  // Operators downstream go by when the match was decided, which the watermark covers; event_time stays the
  // row's.
  input.time = spec.decided;
  note_pattern(builder, input, spec);
  builder.append_keyed(input, std::bind_front(operators::make_pattern, std::move(spec)));
  builder.append(input, compute);
  if (const NamedColumn* own = output.find({"event_time"})) input.event_time = own->value;
  output.event_time = input.event_time;
  input.bindings = {std::move(output)};
  input.merged.clear();
  return input;
}

}  // namespace weir::plan
