#include "dataflow/feed.h"

#include <unordered_map>

#include "base/log.h"
#include "data/encoding.h"
#include "mqtt/topic.h"

namespace weir::dataflow {
namespace {

using Kind = plan::SourceColumn::Kind;
constexpr std::size_t kMaxNamesSeen = 256;
constexpr std::size_t kSampleBytes = 1024;

std::string_view level_of(std::string_view topic, std::size_t index) {
  mqtt::Levels levels(topic);
  while (index-- > 0) levels.next();
  return levels.next();
}

}  // namespace

Rejection Origin::rejection(Verdict reason, std::uint32_t record, std::string detail,
                            std::string_view text) const {
  if (messages.empty())
    return {reason, std::move(detail), std::string(path), first_line + record, excerpt(text, kSampleBytes),
            arrival};
  const Envelope& message = messages[record];
  return {reason,
          std::move(detail),
          std::string(message.topic),
          message.line,
          excerpt(message.payload, kSampleBytes),
          message.arrival};
}

expr::ExprPtr over_feed(const expr::ExprPtr& value, const plan::Source& source,
                        std::span<const ColumnId> columns) {
  if (!value) return nullptr;
  std::unordered_map<ColumnId, ColumnId> shared;
  for (std::size_t i = 0; i < columns.size(); ++i) shared.emplace(source.columns[i].id, columns[i]);
  return *expr::rewrite(value, [&](const expr::Expr& part) -> expr::ExprPtr {
    const auto found = part.kind == expr::Expr::Kind::Column ? shared.find(part.column) : shared.end();
    return found == shared.end() ? nullptr : expr::column(found->second);
  });
}

Feed::Feed(const plan::Source& source)
    : spelling_(source.rules.spelling),
      clock_(source.rules, source.kind == plan::Source::Kind::Topic),
      finished_(source.finished) {
  if (source.kind == plan::Source::Kind::Topic && !source.time && clock_.runs()) clock_.follow_arrivals();
}

std::vector<ColumnId> Feed::add_columns(const plan::Source& source) {
  std::vector<ColumnId> ids;
  ColumnId unused = 0;
  for (const plan::SourceColumn& spec : source.columns) {
    const auto [place, is_new] = places_.try_emplace(spec.key());
    if (is_new) {
      while (unused < columns_.size() && columns_[unused].users > 0) ++unused;
      if (unused < columns_.size()) places_.erase(columns_[unused].spec.key());
      if (unused == columns_.size()) columns_.emplace_back();
      columns_[unused] = {spec};
      place->second = unused;
    }
    ++columns_[place->second].users;
    ids.push_back(place->second);
  }
  if (!time_) time_ = over_feed(source.time, source, ids);
  return ids;
}

void Feed::remove_columns(std::span<const ColumnId> columns) {
  for (const ColumnId id : columns) --columns_[id].users;
}

std::vector<format::Field> Feed::fields() const {
  std::vector<format::Field> fields;
  for (const Column& column : columns_) {
    if (column.users > 0 && column.spec.kind == Kind::Field) fields.push_back(column.spec.field);
  }
  return fields;
}

const Value* Feed::envelope_column(const plan::SourceColumn& spec, const format::Decoded& decoded,
                                   const Origin& origin, Arena& arena) const {
  if (origin.messages.empty()) return arena.filled(decoded.rows, Value::time(origin.arrival));
  auto* values = arena.allocate<Value>(decoded.rows);
  for (std::size_t row = 0; row < decoded.rows; ++row) {
    const Envelope& message = origin.messages[decoded.records[row]];
    values[row] = spec.kind == Kind::Topic        ? Value::text(message.topic)
                  : spec.kind == Kind::TopicLevel ? Value::text(level_of(message.topic, spec.index))
                                                  : Value::time(message.arrival);
  }
  return values;
}

FeedRows Feed::shape(const format::Decoded& decoded, const Origin& origin, Arena& arena) const {
  FeedRows rows{.batch = {decoded.rows, arena.filled<const Value*>(columns_.size(), nullptr)},
                .decoded = &decoded,
                .missing = arena.filled<std::uint64_t>(columns_.size(), 0)};
  if (decoded.rows == 0) return rows;
  std::size_t next_field = 0, time_column = 0;
  for (std::size_t id = 0; id < columns_.size(); ++id) {
    const plan::SourceColumn& spec = columns_[id].spec;
    if (columns_[id].users == 0) continue;
    if (spec.kind == Kind::EventTime) {
      time_column = id;
    } else if (spec.kind == Kind::Field) {
      const Value* values = rows.batch.columns[id] = decoded.columns[next_field++];
      rows.missing[id] = static_cast<std::uint64_t>(
          std::count_if(values, values + decoded.rows, [](Value value) { return value.is_missing(); }));
    } else {
      rows.batch.columns[id] = envelope_column(spec, decoded, origin, arena);
    }
  }
  read_times(rows, origin, arena);
  rows.batch.columns[time_column] = rows.times;
  return rows;
}

void Feed::read_times(FeedRows& rows, const Origin& origin, Arena& arena) const {
  if (!time_) {
    rows.times = envelope_column({Kind::Arrival}, *rows.decoded, origin, arena);
    return;
  }
  std::uint64_t unusable = 0;  // Such a row is rejected, and counted as that.
  rows.spelt_times = expr::evaluate(*time_, rows.batch, {arena, unusable});
  auto* times = arena.allocate<Value>(rows.batch.rows);
  weir::read_times({rows.spelt_times, rows.batch.rows}, spelling_, times);
  rows.times = times;
  const auto breaks_order = [](Value a, Value b) { return b.is_null() || b.as_int() < a.as_int(); };
  const Value* end = times + rows.batch.rows;
  rows.in_order = !times[0].is_null() && std::adjacent_find(rows.times, end, breaks_order) == end;
}

// Rows in time order that arrived together are all on time if the first and the last are.
bool Feed::admit_at_once(FeedRows& rows, Timestamp arrival) {
  SourceClock clock = clock_;
  rows.watermark_before = clock.watermark(arrival);
  for (const Value time : {rows.times[0], rows.times[rows.batch.rows - 1]}) {
    if (clock.admit(time.as_int(), arrival, arrival) != Verdict::OnTime) return false;
  }
  clock_ = clock;
  return true;
}

void Feed::judge(FeedRows& rows, const Origin& origin, Arena& arena) {
  if (records_ == 0 && rows.spelt_times && origin.messages.empty()) {
    const std::string doubt = doubt_time(rows.spelt_times[0], spelling_);
    if (!doubt.empty()) log::warning("{}: {}", origin.path, doubt);
  }
  count(rows);
  if (rows.in_order && origin.messages.empty() && admit_at_once(rows, origin.arrival)) return;
  SourceClock clock = clock_;  // A copy stays in registers.
  for (std::size_t row = 0; row < rows.batch.rows; ++row) {
    const Envelope* message =
        origin.messages.empty() ? nullptr : &origin.messages[rows.decoded->records[row]];
    const Timestamp arrival = message ? message->arrival : origin.arrival,
                    now = message ? message->now : arrival;
    const Timestamp watermark = clock.watermark(now);
    if (row == 0) rows.watermark_before = watermark;
    const Verdict verdict =
        rows.times[row].is_null() ? Verdict::Unparsable : clock.admit(rows.times[row].as_int(), arrival, now);
    if (verdict == Verdict::OnTime || (verdict == Verdict::Late && finished_)) continue;
    if (!rows.verdicts) {
      rows.verdicts = arena.filled(rows.batch.rows, Verdict::OnTime);
      rows.watermarks = arena.allocate<Timestamp>(rows.batch.rows);
    }
    rows.verdicts[row] = verdict;
    rows.watermarks[row] = watermark;
  }
  clock_ = clock;
}

std::string Feed::explain(const FeedRows& rows, std::size_t row, Verdict verdict, Timestamp watermark) const {
  if (verdict == Verdict::Unparsable) return explain_unreadable_time(rows.spelt_times[row], spelling_);
  const std::string time = format_time(rows.times[row].as_int());
  if (verdict == Verdict::Future)
    return fmt::format("its time {} is more than `ahead` past its arrival", time);
  return fmt::format("its time {} is before the watermark {}; `lateness` sets how long to wait", time,
                     format_time(watermark));
}

void Feed::count(const FeedRows& rows) {
  records_ += rows.batch.rows + rows.decoded->unparsable.size();
  for (std::size_t id = 0; id < columns_.size(); ++id) {
    columns_[id].rows += rows.batch.rows;
    columns_[id].missing += rows.missing[id];
  }
  if (!rows.decoded->want_names) return;
  for (const std::string& name : rows.decoded->names) {
    const bool known = std::find(names_seen_.begin(), names_seen_.end(), name) != names_seen_.end();
    if (!known && names_seen_.size() < kMaxNamesSeen) names_seen_.push_back(name);
  }
}

bool Feed::wants_names() {
  constexpr std::uint32_t kEvery = 64;
  if (++batches_ > kEvery && batches_ % kEvery != 0) return false;
  return std::any_of(columns_.begin(), columns_.end(), [](const Column& column) {
    return column.users > 0 && column.spec.kind == Kind::Field && !column.spec.field.optional &&
           column.missing == column.rows;
  });
}

}  // namespace weir::dataflow
