// plan_offload: chooses each udp()'s filter and stage, and notes why the rest stays in the engine.
#include "format/settings.h"
#include "plan/offload_condition.h"
#include "plan/offload_pattern.h"
#include "plan/udp.h"

namespace weir::plan {
namespace {

using expr::ExprPtr;
using offload::Action;
using WindowKind = offload::Window::Kind;

class Offloader {
 public:
  Offloader(const Plan& plan, const Source& source, const OffloadOptions& options)
      : plan_(plan),
        source_(source),
        udp_(*source.udp),
        options_(options),
        fields_(plan, source, *source.settings->layout) {}

  // Fails if not even a filter can be offloaded.
  Result<void> prepare() {
    const std::uint32_t bytes = source_.settings->layout->size;
    if (bytes > offload::kMaxDatagramBytes)
      return fail("the layout is longer than {} bytes", offload::kMaxDatagramBytes);
    udp_.datagram_bytes = static_cast<std::uint16_t>(bytes);
    for (const SourceColumn& column : source_.columns) {
      if (column.kind == SourceColumn::Kind::Field && column.field.kind == format::Field::Kind::Payload)
        return fail("the query reads the whole payload");
    }
    if (source_.time && source_.rejects_by_time) WEIR_TRY(read_clock());
    add_filter();
    return {};
  }

  Result<void> add_stage() {
    if (!udp_.windows && !udp_.pattern) return fail("the rule has no window over udp() alone");
    if (!whole_filter_) return fail("part of WHERE has to run first");
    if (options_.limits_keys) return fail("the data path does not apply max_keys");
    Action action = *udp_.action;
    std::string stage = WEIR_TRY(udp_.pattern         ? add_pattern(action)
                                 : options_.instances ? add_splitter(action)
                                                      : add_detector(action));
    udp_.action = std::move(action);
    udp_.notes.push_back("offloaded " + stage);
    return {};
  }

  std::size_t staged_node() const { return udp_.pattern ? udp_.pattern->first : udp_.windows->node; }

 private:
  Result<void> read_clock() {
    const TimeRules& rules = source_.rules;
    const Result<offload::Field> field = fields_.integer(source_.time);
    if (!field || !rules.spelling.format.empty())
      return fail("every datagram moves the clock, and its time is not a plain integer field");
    udp_.clock = {*field, rules.spelling.unit_ns, rules.lateness, rules.ahead.value_or(kHour),
                  rules.advances_when_idle};
    return {};
  }

  // Takes as many parts of an AND as fit. The engine applies the whole condition to what comes up.
  void add_filter() {
    udp_.action.emplace();
    if (!source_.condition) return;
    const bool is_and = expr::function_name(*source_.condition) == "and";
    ExprPtr taken;
    std::vector<std::string> refused;
    for (const ExprPtr& part : is_and ? source_.condition->args : operators::Exprs{source_.condition}) {
      const ExprPtr more = taken ? *expr::call("and", {taken, part}) : part;
      Action action;
      if (const Result<offload::Condition> filter = fields_.condition(more, action)) {
        action.filter = *filter;
        udp_.action = std::move(action);
        taken = more;
      } else {
        refused.push_back(fmt::format("not offloaded: filter {}, because {}", plan_.names.sql(part),
                                      filter.error().message));
      }
    }
    whole_filter_ = refused.empty();
    if (taken) udp_.notes.push_back("offloaded filter: " + plan_.names.sql(taken));
    udp_.notes.insert(udp_.notes.end(), refused.begin(), refused.end());
  }

  Result<void> check_comes_first() const {
    for (std::size_t node = plan_.nodes[staged_node()].inputs.front(); !plan_.nodes[node].source;
         node = plan_.nodes[node].inputs.front()) {
      const std::string step = plan_.describe(node);
      if (step.starts_with("time order")) {
        WEIR_TRY(check_in_arrival_order());
      } else if (!step.starts_with("compute")) {
        return fail("`{}` has to run first", step);
      }
    }
    return {};
  }

  Result<void> check_in_arrival_order() const {
    if (source_.time)
      return fail("it takes rows in the order of `time`, and the data path has only arrival order");
    return {};
  }

  // Results enter the plan beside the journal and the watermark, so nothing may depend on either.
  Result<void> check_comes_last() const {
    if (!plan_.replicated.empty()) return fail("a rule with a `latency` scales by replicas");
    if (plan_.sources.size() > 1) return fail("the query has another source");
    for (std::size_t node = staged_node() + 1; node < plan_.nodes.size(); ++node) {
      if (plan_.nodes[node].op->stateful() && plan_.nodes[node].op.get() != plan_.limit)
        return fail("`{}` keeps state after it", plan_.describe(node));
    }
    return {};
  }

  Result<void> add_key(const operators::Exprs& keys, Action& action) const {
    if (keys.size() > 1) return fail("the data path has room for one key");
    if (!keys.empty()) action.key = WEIR_TRY(fields_.integer(keys.front()));
    return {};
  }

  bool is_event_time(ColumnId id) const {
    return std::ranges::any_of(source_.columns, [id](const SourceColumn& column) {
      return column.id == id && (column.kind == SourceColumn::Kind::EventTime);
    });
  }

  Result<offload::Window> read_window(Action& action) const {
    const UdpSource::Windows& windows = *udp_.windows;
    if (!windows.kind) return fail("the data path has only tumble() and hop()");
    if (windows.kind == WindowKind::Count) WEIR_TRY(check_in_arrival_order());
    if (!windows.window.zone.is_utc()) return fail("the data path has no time zones");
    WEIR_TRY(check_comes_first());
    if (!is_event_time(windows.grouping.keying.time)) return fail("it does not go by the source's own time");
    WEIR_TRY(check_comes_last());
    WEIR_TRY(add_key(windows.grouping.keying.keys, action));
    return offload::Window{*windows.kind, static_cast<std::uint64_t>(windows.window.size),
                           static_cast<std::uint64_t>(windows.window.every),
                           std::max(options_.instances, 1U)};
  }

  // The aggregates travel as SQL, so it is checked that they read back the same.
  Result<std::string> add_splitter(Action& action) {
    const offload::Window window = WEIR_TRY(read_window(action));
    action.stage = Action::Stage::Split;
    action.by_arrival = window.kind == WindowKind::Time && !source_.time;
    if (action.by_arrival && (source_.rules.lateness != 0 || !source_.rules.advances_when_idle))
      return fail("`lateness` and `idle` need `time` on the data path");
    const auto spell = [](const Plan& plan, const UdpSource& udp) {
      std::string list;
      for (const operators::AggregateCall& call : udp.windows->grouping.aggregates)
        list += call.describe(plan.names) + ", ";
      return list;
    };
    std::string sql =
        fmt::format("SELECT {}1 FROM {} GROUP BY tumble('1s')", spell(plan_, udp_), udp_.call_without_time);
    const Result<Plan> instance = plan_instance(sql);
    if (!instance || spell(*instance, *instance->sources.front().udp) != spell(plan_, udp_))
      return fail("its aggregates read more than the datagram's fields");
    udp_.instance_sql = std::move(sql);
    udp_.window = window;
    return fmt::format("splitter: {}, on {} instances", plan_.describe(staged_node()), window.instances);
  }

  Result<std::string> add_detector(Action& action) {
    if (udp_.windows->kind == WindowKind::Time)
      return fail("time windows are offloaded only to instances: add WITH (instances => N) to a rule");
    const offload::Window window = WEIR_TRY(read_window(action));
    if (window.size > window.shift * offload::kMaxOpenWindows) {
      return fail("a row lies in more than {} windows, which takes WITH (instances => N)",
                  offload::kMaxOpenWindows);
    }
    action.stage = Action::Stage::Aggregate;
    std::vector<UdpSource::Reading> readings;
    for (const operators::AggregateCall& call : udp_.windows->grouping.aggregates)
      readings.push_back(WEIR_TRY(add_aggregate(call, action)));
    udp_.readings = std::move(readings);
    udp_.window = window;
    return "detector: " + plan_.describe(staged_node());
  }

  Result<UdpSource::Reading> add_aggregate(const operators::AggregateCall& call, Action& action) const {
    using Kind = offload::Aggregate::Kind;
    using Read = UdpSource::Reading::Kind;
    static const std::map<std::string_view, Kind> kinds = {{"sum", Kind::Sum},     {"avg", Kind::Sum},
                                                           {"min", Kind::Min},     {"max", Kind::Max},
                                                           {"first", Kind::First}, {"last", Kind::Last}};
    const std::string_view name = call.function->name;
    if (call.filter || call.distinct || (name != "count" && !kinds.contains(name))) {
      return fail(
          "{} is not a plain count, sum, avg, min, max, first or last, and so takes WITH (instances => N)",
          call.describe(plan_.names));
    }
    if (call.args.empty()) return UdpSource::Reading{Read::Rows};
    const ExprPtr& argument = call.args.front();
    if (name == "first" && argument->kind == expr::Expr::Kind::Column && is_event_time(argument->column))
      return UdpSource::Reading{Read::FirstArrival};
    const offload::Field field = WEIR_TRY(fields_.integer(argument));
    if (name == "count" && field.bytes == 8 && !field.is_signed)
      return fail("{} passes over values of 2^63 or more", call.describe(plan_.names));
    if (name == "count") return UdpSource::Reading{Read::Rows};

    const offload::Aggregate aggregate{kinds.at(name), field};
    if (aggregate.kind == Kind::Sum && field.bytes > 4)
      return fail("{} could overflow: the data path adds fields of up to 32 bits",
                  call.describe(plan_.names));
    const auto index =
        static_cast<std::size_t>(std::ranges::find(action.aggregates, aggregate) - action.aggregates.begin());
    if (index == offload::kMaxAggregates) return fail("the data path has room for {} aggregates", index);
    if (index == action.aggregates.size()) action.aggregates.push_back(aggregate);
    return UdpSource::Reading{name == "avg" ? Read::Mean : Read::Value, index};
  }

  // Events that were held back come up with the arrival time of the last.
  bool can_hold_back(const operators::PatternSpec& spec) const {
    const auto reads_time = [this](const operators::AggregateCall& call) {
      operators::ColumnList read;
      if (call.function->name != "count") operators::need(read, call.args);
      operators::need(read, call.filter);
      return call.function->name == "time_weighted_avg" || std::ranges::any_of(read, [&](ColumnId id) {
               return id != udp_.pattern->second.classifier && !fields_.find(*expr::column(id));
             });
    };
    return udp_.datagram_bytes <= offload::kMaxHeldBytes && !spec.within && !spec.all_rows &&
           spec.skip == sql::MatchRecognize::Skip::PastLastRow &&
           std::ranges::none_of(spec.measures.calls, reads_time);
  }

  Result<std::string> add_pattern(Action& action) const {
    const operators::PatternSpec& spec = udp_.pattern->second;
    if (options_.instances) return fail("a pattern has no windows to split");
    WEIR_TRY(check_in_arrival_order());
    if (spec.conditions.size() > offload::kMaxPredicates)
      return fail("the data path has room for {} pattern variables", offload::kMaxPredicates);
    for (const ExprPtr& condition : spec.conditions)
      action.pattern.predicates.push_back(WEIR_TRY(fields_.condition(condition, action)));
    WEIR_TRY(check_comes_first());
    WEIR_TRY(add_key(spec.keying.keys, action));
    const std::optional<std::size_t> length =
        can_hold_back(spec) ? fixed_length(spec.automaton) : std::nullopt;
    action.stage = Action::Stage::Pattern;
    action.pattern.transitions =
        WEIR_TRY(length ? releasing_matches(spec.automaton, *length) : releasing_candidates(spec.automaton));
    return fmt::format("detector: match {}, in {} states; only the rows of {} come up", spec.automaton.text(),
                       action.pattern.states(), length ? "a match" : "a partial match");
  }

  const Plan& plan_;
  const Source& source_;
  UdpSource& udp_;
  const OffloadOptions& options_;
  DatagramFields fields_;
  bool whole_filter_ = true;
};

// Fails with the reason if the source gets no stage.
Result<void> offload_source(const Plan& plan, const Source& source, const OffloadOptions& options) {
  UdpSource& udp = *source.udp;
  const auto refuse = [&](const std::string& what, const Error& why) {
    udp.notes.push_back(fmt::format("not offloaded: {}, because {}", what, why.message));
    return Failure(why);
  };
  if (!source.settings->layout)
    return refuse("udp(" + udp.address() + ")", {"the data path needs format => 'binary' and a layout"});
  Offloader offloader(plan, source, options);
  if (const Result<void> prepared = offloader.prepare(); !prepared)
    return refuse("udp(" + udp.address() + ")", prepared.error());
  Result<void> staged = offloader.add_stage();
  if (!staged && (udp.windows || udp.pattern))
    return refuse(plan.describe(offloader.staged_node()), staged.error());
  if (udp.notes.empty())
    refuse("udp(" + udp.address() + ")", {"no WHERE, count window or pattern follows it directly"});
  return staged;
}

}  // namespace

Result<void> plan_offload(Plan& plan, const OffloadOptions& options) {
  Result<void> staged = fail("the rule does not read udp()");
  for (const Source& source : plan.sources) {
    if (source.udp) staged = offload_source(plan, source, options);
  }
  if (staged || options.instances == 0) return {};
  return fail_at(options.span, "these windows cannot be split, because " + staged.error().message,
                 "`instances` is for GROUP BY with tumble() or hop() over udp() with a layout");
}

}  // namespace weir::plan
