#include <algorithm>

#include "base/text.h"
#include "mqtt/topic.h"
#include "operators/relational/table_functions.h"
#include "plan/arguments.h"
#include "plan/scope.h"
#include "plan/steps.h"
#include "plan/udp.h"

namespace weir::plan {
namespace {

using Kind = SourceColumn::Kind;
constexpr Micros kDefaultLateness = 5 * kSecond;
constexpr Micros kDefaultAhead = kHour;

// Adds columns to one source as they are named.
class SourceColumns {
 public:
  SourceColumns(Builder& builder, std::size_t source) : builder_(&builder), source_(source) {}

  ExprPtr get(SourceColumn wanted) const {
    std::vector<SourceColumn>& columns = builder_->plan.sources[source_].columns;
    const auto [place, is_new] =
        builder_->source_columns.try_emplace({source_, wanted.key()}, columns.size());
    if (!is_new) {
      SourceColumn& column = columns[place->second];
      column.field.optional &= wanted.field.optional;
      return expr::column(column.id);
    }
    wanted.id = builder_->plan.names.add(wanted.name);
    return expr::column(columns.emplace_back(std::move(wanted)).id);
  }
  LazyExpr later(SourceColumn wanted) const {
    return [*this, wanted = std::move(wanted)] { return get(wanted); };
  }
  ExprPtr field(const Path& path, Span span, bool optional) const {
    return get({Kind::Field, {format::Field::Kind::Named, path, optional, span}, 0, spell(path)});
  }

 private:
  Builder* builder_;
  std::size_t source_;
};

Relation add_source(Builder& builder, Source source) {
  const std::size_t index = builder.plan.sources.size();
  auto entry = std::make_shared<operators::Compute>();
  source.entry = entry.get();
  Relation relation;
  relation.node = builder.add_node(std::move(entry), {});
  relation.sources = {index};
  relation.finite =
      source.kind != Source::Kind::Topic || (builder.options.input_ends && builder.sorted_later);
  relation.ordered = source.kind != Source::Kind::Topic;
  relation.bindings.emplace_back();
  builder.plan.nodes.back().source = index;
  builder.plan.sources.push_back(std::move(source));
  const SourceColumns columns(builder, index);
  relation.set_time(columns.get({Kind::EventTime, {}, 0, "event_time"})->column);
  relation.arrival = columns.later({Kind::Arrival, {}, 0, "now()"});
  return relation;
}

void bind_payload(Binding& binding, const SourceColumns& columns) {
  binding.columns.push_back(
      {{"payload"}, columns.later({Kind::Field, {format::Field::Kind::Payload}, 0, "payload"}), false});
  binding.payload_is_fields = true;
}

Result<void> bind_topic(Builder& builder, Relation& relation, Span span) {
  Source& source = builder.plan.sources.back();
  const SourceColumns columns(builder, relation.sources.front());
  Binding& binding = relation.bindings.front();
  const Template parts = WEIR_TRY(parse_template(source.target, span));
  source.target = parts.literals.front();
  for (std::size_t i = 0; i < parts.names.size(); ++i) {
    if (binding.find({parts.names[i], true, {}}))
      return fail_at(span, fmt::format("{{{}}} is in this topic twice", parts.names[i]));
    const auto level = static_cast<std::size_t>(std::count(source.target.begin(), source.target.end(), '/'));
    binding.columns.push_back(
        {{parts.names[i]}, columns.later({Kind::TopicLevel, {}, level, "{" + parts.names[i] + "}"})});
    source.target += "+" + parts.literals[i + 1];
  }
  if (source.target.starts_with("$share/") || source.target.starts_with("$where/")) {
    return fail_at(span, "$share/ and $where/ are for clients' subscriptions",
                   "give the plain filter, and any condition in WHERE");
  }
  if (!mqtt::is_valid_filter(source.target)) {
    return fail_at(span, "this is not a topic filter",
                   "+ and {name} each take a whole level, and # comes last");
  }
  binding.columns.push_back({{"topic"}, columns.later({Kind::Topic, {}, 0, "topic"}), false});
  bind_payload(binding, columns);
  return {};
}

// A file's records may have a field called `payload`. If not, it is the record, as with a message.
Result<ExprPtr> open_in_file(const SourceColumns& columns, const Path& path, Span span, bool optional) {
  if (!names_match(path[0], "payload")) return columns.field(path, span, optional);
  const ExprPtr inside =
      path.size() > 1 && !path[1].index
          ? columns.field({path.begin() + 1, path.end()}, span, true)
          : WEIR_TRY(
                follow(columns.get({Kind::Field, {format::Field::Kind::Payload}, 0, "payload"}), path, 1));
  return expr::call("first_present", {columns.field(path, span, true), inside}, span);
}

Result<void> read_time_options(Builder& builder, const sql::Expr& call, Source& source) {
  TimeRules& rules = source.rules;
  const auto option = [&](std::string_view name) { return find_option(call.named_args, name); };
  for (const char* name : {"time_unit", "time_format", "zone"}) {
    if (option(name) && !option("time"))
      return fail_at(option(name)->span,
                     fmt::format("{} describes the `time` option, which is not given", name));
  }
  if (const sql::Expr* unit = option("time_unit")) {
    constexpr Micros kNanoseconds[] = {1'000'000'000, 1'000'000, 1'000, 1'000, 1};
    rules.spelling.unit_ns = kNanoseconds[WEIR_TRY(choice_of(builder, *unit, {"s", "ms", "us", "µs", "ns"}))];
  }
  if (const sql::Expr* format = option("time_format")) {
    rules.spelling.format = WEIR_TRY(text_of(builder, *format));
    if (const Result<void> valid = check_time_format(rules.spelling.format); !valid) {
      return fail_at(format->span, valid.error().message, valid.error().hint);
    }
  }
  if (option("zone")) rules.spelling.zone = WEIR_TRY(zone_of(builder, *option("zone")));
  rules.lateness = option("time") ? kDefaultLateness : 0;
  if (option("lateness")) rules.lateness = WEIR_TRY(duration_of(builder, *option("lateness"), 0));
  // A file's rows did not arrive at any telling time, so only a stated `ahead` applies to them.
  if (source.kind == Source::Kind::Topic) rules.ahead = kDefaultAhead;
  if (option("ahead")) rules.ahead = WEIR_TRY(duration_of(builder, *option("ahead"), 0));
  if (option("idle"))
    rules.advances_when_idle = WEIR_TRY(choice_of(builder, *option("idle"), {"advance", "wait"})) == 0;
  source.finished = source.kind == Source::Kind::File && source.target != "-" && !option("lateness");
  return {};
}

Result<void> read_options(Builder& builder, const sql::Expr& call, Source& source) {
  std::vector<std::string> known = {"time",     "time_unit", "time_format", "zone",
                                    "lateness", "ahead",     "idle",        "node"};
  const std::span<const std::string> of_format = format::option_names();
  known.insert(known.end(), of_format.begin(), of_format.end());
  WEIR_TRY(check_options(call.name.text + "()", call.named_args, known));

  std::vector<format::Option> format_options;
  const auto spelt = [&](Value value) { return builder.plan.names.sql(expr::constant(value)); };
  source.identity = call.name.text + "(" + spelt(Value::text(source.target));
  for (const std::string& name : known) {
    const sql::Expr* given = find_option(call.named_args, name);
    if (!given || name == "time") continue;
    OwnedValue value = WEIR_TRY(constant_of(builder, *given));
    source.identity += fmt::format(", {} => {}", name, spelt(value.get()));
    if (std::find(of_format.begin(), of_format.end(), name) != of_format.end())
      format_options.push_back({name, std::move(value), given->span});
  }
  auto settings =
      format::parse_settings(format_options, source.kind == Source::Kind::File ? source.target : "");
  if (!settings && !settings.error().span) settings.error().span = call.span;
  source.settings = WEIR_TRY(std::move(settings));
  if (const sql::Expr* node = find_option(call.named_args, "node")) {
    if (source.udp) return fail_at(node->span, "udp() listens on the node that is given the statement");
    source.node = WEIR_TRY(text_of(builder, *node));
  }
  return read_time_options(builder, call, source);
}

Result<void> bind_time(Builder& builder, Relation& relation, const sql::Expr& syntax) {
  // Here `event_time` is not yet defined, and so may be a field.
  Relation raw = relation;
  raw.event_time = raw.bindings.front().event_time = nullptr;
  RowScope scope(builder, raw);
  const ExprPtr time = WEIR_TRY(expr::bind(syntax, scope));
  if (time->kind == expr::Expr::Kind::Constant) {
    return fail_at(syntax.span, "`time` is a column or an expression over columns",
                   "write the name bare, or in double quotes");
  }
  Source& source = builder.plan.sources.back();
  source.time = time;
  source.identity += ", time => " + builder.plan.names.sql(time);
  relation.ordered = false;
  return {};
}

}  // namespace

Result<Relation> plan_source(Builder& builder, const sql::Expr& call) {
  const std::string& name = call.name.text;
  if (name != "topic" && name != "file" && name != "udp") {
    std::vector<std::string> known{"topic", "file", "udp"};
    for (const auto& function : operators::table_functions()) known.emplace_back(function.name);
    for (const auto& [declared, each] : builder.catalog.user_operators) known.push_back(declared);
    const std::string hint = suggest(name, known);
    return fail_at(call.name.span, fmt::format("there is no source {}()", name),
                   hint.empty()
                       ? "rows come from topic(), file(), udp(), or an [[operator]] in the file that -c names"
                       : hint);
  }
  const bool is_topic = name == "topic", is_udp = name == "udp";
  if (call.args.size() != 1) {
    return fail_at(call.span, fmt::format("{}() takes {}, and then options such as time => ts", name,
                                          is_topic ? "a filter"
                                          : is_udp ? "an address"
                                                   : "a path"));
  }
  Source source{.kind = is_topic ? Source::Kind::Topic : Source::Kind::File, .span = call.span};
  source.target = WEIR_TRY(text_of(builder, *call.args[0]));
  if (is_udp) WEIR_TRY(make_udp(builder, call, source));
  WEIR_TRY(read_options(builder, call, source));
  if (is_udp) source.target.insert(0, kUdpTopics);

  Relation relation = add_source(builder, std::move(source));
  const SourceColumns columns(builder, relation.sources.front());
  if (is_topic) WEIR_TRY(bind_topic(builder, relation, call.args[0]->span));
  Binding& binding = relation.bindings.front();
  if (is_udp) bind_payload(binding, columns);
  binding.columns.push_back({{"*", true}, columns.later({Kind::Field, {format::Field::Kind::All}, 0, "*"})});
  binding.open = [columns, of_messages = is_topic || is_udp](const Path& path, Span span,
                                                             bool optional) -> Result<ExprPtr> {
    if (of_messages) return columns.field(path, span, optional);
    return open_in_file(columns, path, span, optional);
  };
  if (const sql::Expr* time = find_option(call.named_args, "time"))
    WEIR_TRY(bind_time(builder, relation, *time));
  builder.plan.sources.back().identity += ')';
  return relation;
}

Relation plan_one_row(Builder& builder) {
  return add_source(builder, {.identity = "one row", .finished = true});
}

Relation plan_table_scan(Builder& builder, const std::string& name, const TableInfo& table) {
  Relation relation = add_source(
      builder,
      {.kind = Source::Kind::Table, .table = table.rows, .identity = "table " + name, .finished = true});
  const SourceColumns columns(builder, relation.sources.front());
  relation.bindings.front() = bind_table(table, [columns, &table](std::size_t index) {
    return columns.get({Kind::TableValue, {}, index, table.columns[index].name});
  });
  if (const NamedColumn* own = relation.bindings.front().find({"event_time"}))
    relation.event_time = own->value;
  return relation;
}

}  // namespace weir::plan
