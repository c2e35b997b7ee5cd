#include "plan/group_by.h"

#include <algorithm>

#include "plan/arguments.h"
#include "plan/history_calls.h"
#include "plan/udp.h"

namespace weir::plan {
namespace {
constexpr std::uint64_t kMaxWindowRows = 1'000'000'000;
constexpr std::int64_t kMaxOverlap = 100'000;
}  // namespace

GroupBy::GroupBy(Builder& builder, Relation& relation)
    : builder_(builder),
      relation_(relation),
      start_(builder.plan.names.add("window_start")),
      end_(builder.plan.names.add("window_end")),
      time_(builder.plan.names.add("event_time")) {}

Result<void> GroupBy::set_window(const sql::Expr& call) {
  if (has_window()) return fail_at(call.span, "a GROUP BY has one window");
  const std::string& name = call.name.text;
  if (name == "session") {
    WEIR_TRY(check_options("session()", call.named_args, {}));
    if (call.args.size() != 1) return fail_at(call.span, "session() takes the gap, as in session('20s')");
    WEIR_TRY(builder_.check_has_time(relation_, call.span));
    kind_ = Kind::Session;
    window_.size = WEIR_TRY(duration_of(builder_, *call.args[0], 1));
    return {};
  }
  const bool hops = name == "hop";
  std::vector<std::string> options = {"rows", "zone"};
  if (hops) options.emplace_back("every");
  WEIR_TRY(check_options(name + "()", call.named_args, options));
  const sql::Expr *rows = find_option(call.named_args, "rows"),
                  *every = find_option(call.named_args, "every");
  if (call.args.size() != (rows ? 0 : 1) || hops != (every != nullptr)) {
    return fail_at(call.span,
                   hops ? "this is written hop('1m', every => '10s') or hop(rows => 1000, every => 25)"
                        : "this is written tumble('10s') or tumble(rows => 100)",
                   "windows go by event_time, which the source's `time` option sets");
  }
  WEIR_TRY(rows ? set_count_window(call, *rows, every) : set_time_window(call, every));
  if (window_.size / window_.every > kMaxOverlap) {
    return fail_at(call.span, fmt::format("a row may lie in at most {} windows", kMaxOverlap));
  }
  return {};
}

Result<void> GroupBy::set_count_window(const sql::Expr& call, const sql::Expr& rows, const sql::Expr* every) {
  if (find_option(call.named_args, "zone")) return fail_at(call.span, "a window of rows has no zone");
  kind_ = Kind::Count;
  window_.size = static_cast<std::int64_t>(WEIR_TRY(count_of(builder_, rows, 1, kMaxWindowRows)));
  window_.every = every ? static_cast<std::int64_t>(WEIR_TRY(count_of(builder_, *every, 1, kMaxWindowRows)))
                        : window_.size;
  return {};
}

Result<void> GroupBy::set_time_window(const sql::Expr& call, const sql::Expr* every) {
  kind_ = Kind::Time;
  window_.size = WEIR_TRY(duration_of(builder_, *call.args[0], 1));
  window_.every = every ? WEIR_TRY(duration_of(builder_, *every, 1)) : window_.size;
  if (const sql::Expr* zone = find_option(call.named_args, "zone")) {
    window_.zone = WEIR_TRY(zone_of(builder_, *zone));
    window_.zone_name = WEIR_TRY(text_of(builder_, *zone));
  }
  return builder_.check_has_time(relation_, call.span);
}

bool GroupBy::is_key(const ExprPtr& value) const {
  return std::any_of(keys_.begin(), keys_.end(),
                     [&](const ExprPtr& key) { return expr::equal(*key, *value); });
}

void GroupBy::add_key(const ExprPtr& key) {
  if (is_key(key)) return;
  keys_.push_back(key);
  key_columns_.push_back(builder_.plan.names.add(builder_.plan.names.sql(key)));
}

ExprPtr GroupBy::add_aggregate(operators::AggregateCall call) {
  const std::string name = call.describe(builder_.plan.names);
  Exprs inputs = call.args;
  inputs.push_back(call.filter);
  const auto [known, is_new] = known_aggregates_.try_emplace(identify(name, inputs), 0);
  if (is_new) {
    aggregate_columns_.push_back(known->second = builder_.plan.names.add(name));
    aggregates_.push_back(std::move(call));
  }
  return expr::column(known->second);
}

ExprPtr GroupBy::window_bound(const PathStep& name) {
  const bool start = names_match(name, "window_start");
  if (!has_window() || !(start || names_match(name, "window_end"))) return nullptr;
  if (kind_ == Kind::Count && start)
    return add_aggregate({operators::find_aggregate("first"), {expr::column(relation_.time)}});
  return expr::column(start ? start_ : end_);
}

Result<ExprPtr> GroupBy::lift(const ExprPtr& value, Span span) const {
  const ExprPtr event_time = relation_.event_time();
  const ExprPtr lifted = WEIR_TRY(expr::rewrite(value, [&](const expr::Expr& part) -> ExprPtr {
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      if (expr::equal(*keys_[i], part)) return expr::column(key_columns_[i]);
    }
    return expr::equal(*event_time, part) ? expr::column(time_) : nullptr;
  }));
  operators::ColumnList read;
  operators::need(read, lifted);
  for (const ColumnId id : read) {
    if (id == start_ || id == end_ || id == time_ || operators::contains(key_columns_, id) ||
        operators::contains(aggregate_columns_, id) || operators::contains(later_, id)) {
      continue;
    }
    const std::string& name = builder_.plan.names.of(id);
    return fail_at(span, fmt::format("{} is neither in GROUP BY nor inside an aggregate", name),
                   name.starts_with("window_")
                       ? "add a window to GROUP BY, such as tumble('1m')"
                       : "add it to GROUP BY, or take one value of it with last(...)");
  }
  return lifted;
}

std::function<operators::OperatorPtr()> GroupBy::make_operator(operators::Grouping grouping) const {
  switch (kind_) {
    case Kind::Time: return std::bind_front(operators::make_time_windows, std::move(grouping), window_);
    case Kind::Session: return std::bind_front(operators::make_sessions, std::move(grouping), window_.size);
    case Kind::Count:
      return std::bind_front(operators::make_count_windows, std::move(grouping),
                             static_cast<std::uint64_t>(window_.size),
                             static_cast<std::uint64_t>(window_.every));
    case Kind::None: break;
  }
  return std::bind_front(operators::make_totals, std::move(grouping), relation_.finite);
}

void GroupBy::add_operator() {
  const bool needs_order = std::any_of(aggregates_.begin(), aggregates_.end(),
                                       [](const auto& call) { return call.function->needs_order; });
  if (needs_order || kind_ == Kind::Count || kind_ == Kind::Session) builder_.put_in_time_order(relation_);
  if (has_window()) builder_.depend_on_time(relation_);

  operators::ColumnList outputs = key_columns_;
  outputs.insert(outputs.end(), aggregate_columns_.begin(), aggregate_columns_.end());
  outputs.insert(outputs.end(), {start_, end_, time_});
  operators::Grouping grouping{builder_.keying(relation_, keys_), std::move(aggregates_), std::move(outputs)};
  std::optional<offload::Window::Kind> on_data_path;
  if (kind_ == Kind::Count) on_data_path = offload::Window::Kind::Count;
  if (kind_ == Kind::Time) on_data_path = offload::Window::Kind::Time;
  note_grouping(builder_, relation_, on_data_path, window_, grouping);
  builder_.append_keyed(relation_, make_operator(std::move(grouping)));
  relation_.set_time(time_);
  relation_.spread.reset();
  relation_.rearranged = true;
  relation_.ordered = has_window() || (relation_.ordered && !relation_.finite);
}

}  // namespace weir::plan
