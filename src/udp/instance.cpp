#include "udp/instance.h"

#include "base/log.h"
#include "operators/aggregate/aggregate_set.h"
#include "plan/udp.h"

namespace weir::udp {
namespace {

using offload::Message;
using Column = plan::SourceColumn;

constexpr std::size_t kFullRowBytes = 1200;  // So that small rows are not fragmented.

std::vector<format::Field> fields_of(const plan::Source& source) {
  std::vector<format::Field> fields;
  for (const Column& column : source.columns) {
    if (column.kind == Column::Kind::Field) fields.push_back(column.field);
  }
  return fields;
}

}  // namespace

// One action's open windows.
class InstanceHost::Windows {
 public:
  Windows(std::uint32_t action, Definition definition, plan::Plan plan)
      : action_(action),
        definition_(std::move(definition)),
        plan_(std::move(plan)),
        source_(plan_.sources.front()),
        decoder_(format::make_message_decoder(source_.settings, fields_of(source_))),
        aggregates_(source_.udp->windows->grouping.aggregates) {}

  std::uint64_t epoch() const { return definition_.epoch; }

  void add(std::span<const Message> events, Timestamp now, const offload::Emit& reply) {
    arena_.reset();
    progress_.events += events.size();
    auto* payloads = arena_.allocate<format::Payload>(events.size());
    for (std::size_t i = 0; i < events.size(); ++i) payloads[i] = {{}, events[i].body};
    decoder_->decode({payloads, events.size()}, arena_, decoded_);
    progress_.refused += events.size() - decoded_.rows;
    if (decoded_.rows == 0) return;

    const Batch batch = to_batch(events, now);
    const ColumnId time = source_.udp->windows->grouping.keying.time;
    inputs_ = aggregates_.evaluate(batch, time, {arena_, counters_.unusable});
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const Message& event = events[decoded_.records[row]];
      const bool taken = by_time() ? add_by_time(event, row, now)
                                   : add_by_count(event, row, batch.columns[time][row].as_int(), reply);
      progress_.refused += taken ? 0 : 1;
    }
    send_rows(reply);
  }

  void advance(Timestamp watermark, const offload::Emit& reply) {
    arena_.reset();
    if (by_time())
      first_open_ =
          std::max(first_open_, first_open_window(window(), std::clamp(watermark, kLongAgo / 2, kNever)));
    for (auto open = open_.begin(); open != open_.end() && open->first.first < first_open_;
         open = open_.erase(open)) {
      const auto [number, key] = open->first;
      const Timestamp end = number * static_cast<Micros>(window().shift) + static_cast<Micros>(window().size);
      add_row({key, number}, open->second.block, end - 1, reply);
    }
    send_rows(reply);
    reply({.kind = Message::Kind::Progress,
           .action = action_,
           .position = static_cast<std::uint64_t>(first_open_),
           .body = progress_.encode()});
  }

  Timestamp defined_at = 0;

 private:
  struct Open {
    operators::Block block;
    std::uint64_t rows = 0;
  };
  using Place = std::pair<std::int64_t, std::int64_t>;  // (key, window) by count; (window, key) by time.

  const offload::Window& window() const { return definition_.window; }
  bool by_time() const { return window().kind == offload::Window::Kind::Time; }

  Batch to_batch(std::span<const Message> events, Timestamp now) {
    const Batch batch = operators::empty_batch(decoded_.rows, plan_.names.size(), arena_);
    std::size_t field = 0;
    for (const Column& column : source_.columns) {
      if (column.kind == Column::Kind::Field) {
        batch.columns[column.id] = decoded_.columns[field++];
        continue;
      }
      auto* times = arena_.allocate<Value>(batch.rows);
      for (std::size_t row = 0; row < batch.rows; ++row) {
        const Message& event = events[decoded_.records[row]];
        const Timestamp time = column.kind == Column::Kind::EventTime && by_time()
                                   ? static_cast<Timestamp>(event.position)
                               : event.arrival != 0 ? event.arrival
                                                    : now;
        times[row] = Value::time(std::clamp<Timestamp>(time, 0, kMaxDuration));
      }
      batch.columns[column.id] = times;
    }
    return batch;
  }

  // The first of the windows from `first` on that belongs to the event's instance.
  std::uint64_t first_own(const Message& event, std::uint64_t first) const {
    const std::uint64_t count = window().instances;
    return first + (event.instance % count + count - first % count) % count;
  }

  Open* add_to(Place place, std::size_t row) {
    auto open = open_.lower_bound(place);
    if (open == open_.end() || open->first != place) {
      if (open_.size() >= kMaxOpenWindows) {
        log::error("an instance's table of open windows is full: it has room for {}", kMaxOpenWindows);
        return nullptr;
      }
      open = open_.emplace_hint(open, place, Open{aggregates_.create()});
    }
    aggregates_.add(open->second.block, inputs_, row, {arena_, counters_});
    ++open->second.rows;
    return &open->second;
  }

  bool add_by_count(const Message& event, std::size_t row, Timestamp time, const offload::Emit& reply) {
    constexpr std::int64_t kReorderedWindows = 1024;
    if (event.position >= kNever) return false;
    const std::uint64_t first = window().first_holding(event.position);
    // Windows that lost an event never fill.
    const std::int64_t oldest = static_cast<std::int64_t>(first) - kReorderedWindows;
    for (auto stale = open_.lower_bound({event.key, 0});
         stale != open_.end() && stale->first < Place{event.key, oldest};)
      stale = open_.erase(stale);

    for (std::uint64_t number = first_own(event, first); number <= window().last_holding(event.position);
         number += window().instances) {
      const Place place{event.key, static_cast<std::int64_t>(number)};
      const Open* open = add_to(place, row);
      if (!open) return false;
      if (open->rows < window().size) continue;
      add_row(place, open->block, time, reply);
      open_.erase(place);
    }
    return true;
  }

  bool add_by_time(const Message& event, std::size_t row, Timestamp now) {
    // A switch sends no arrival time, and cannot tell what is too far ahead.
    if (event.position >
        static_cast<std::uint64_t>(event.arrival == 0 ? now + definition_.ahead : kMaxDuration))
      return false;
    bool taken = true;
    const auto add = [&](std::int64_t number) {
      taken &= number >= first_open_ && add_to({number, event.key}, row);
    };
    // Windows that start before 1970 lie within window 0, and so fall to its instance.
    if (event.instance == 0) {
      for (std::int64_t number = first_open_window(window(), static_cast<Timestamp>(event.position));
           number < 0; ++number)
        add(number);
    }
    for (std::uint64_t number = first_own(event, window().first_holding(event.position));
         number <= window().last_holding(event.position); number += window().instances)
      add(static_cast<std::int64_t>(number));
    return taken;
  }

  void add_row(Place key_and_window, const operators::Block& block, Timestamp time,
               const offload::Emit& reply) {
    values_.clear();
    ByteWriter values(values_), out(rows_);
    for (std::size_t i = 0; i < aggregates_.size(); ++i)
      write_value(values, aggregates_.result(i, block, {arena_, counters_, by_time() ? time + 1 : kLongAgo}));
    values.fixed(time);
    if (rows_.size() + values_.size() > kFullRowBytes) send_rows(reply);
    out.fixed(key_and_window.first);
    out.fixed(key_and_window.second);
    out.text(values_);
    ++progress_.rows;
  }

  void send_rows(const offload::Emit& reply) {
    if (!rows_.empty()) reply({.kind = Message::Kind::Row, .action = action_, .body = rows_});
    rows_.clear();
  }

  std::uint32_t action_;
  Definition definition_;
  plan::Plan plan_;
  const plan::Source& source_;
  std::unique_ptr<format::MessageDecoder> decoder_;
  operators::AggregateSet aggregates_;
  std::map<Place, Open> open_;
  std::int64_t first_open_ = INT64_MIN;
  Progress progress_;

  Arena arena_;
  format::Decoded decoded_;
  operators::Counters counters_;
  const operators::AggregateInput* inputs_ = nullptr;
  std::string values_, rows_;
};

InstanceHost::InstanceHost() = default;
InstanceHost::~InstanceHost() = default;

void InstanceHost::handle(std::span<const Message> messages, Timestamp now, const offload::Emit& reply) {
  for (std::size_t first = 0, end = 0; first < messages.size(); first = end) {
    const Message& message = messages[first];
    const auto continues = [&](const Message& next) {
      return message.kind == Message::Kind::Event && next.kind == message.kind &&
             next.action == message.action;
    };
    for (end = first + 1;
         end < messages.size() && end - first < operators::kBatchRows && continues(messages[end]);)
      ++end;

    if (message.kind == Message::Kind::Define) define(message, now, reply);
    const auto action = actions_.find(message.action);
    if (action == actions_.end()) continue;
    if (message.kind == Message::Kind::Event)
      action->second->add(messages.subspan(first, end - first), now, reply);
    if (message.kind == Message::Kind::Watermark)
      action->second->advance(static_cast<Timestamp>(message.position), reply);
    if (message.kind == Message::Kind::Forget) actions_.erase(action);
  }
}

// Its position is the watermark again, in case that was lost.
void InstanceHost::define(const Message& message, Timestamp now, const offload::Emit& reply) {
  std::optional<Definition> definition = Definition::decode(message.body);
  if (!definition) return log::warning("a server sent a definition that cannot be read");
  auto action = actions_.find(message.action);
  if (action == actions_.end() || action->second->epoch() != definition->epoch) {
    if (action == actions_.end() && actions_.size() >= offload::kMaxActions)
      return log::error("an instance's table of rules is full: it has room for {}", offload::kMaxActions);
    Result<plan::Plan> plan = plan::plan_instance(definition->sql);
    if (!plan) return log::error("cannot run a server's windows: {}", plan.error().message);
    action = actions_
                 .insert_or_assign(
                     message.action,
                     std::make_unique<Windows>(message.action, std::move(*definition), std::move(*plan)))
                 .first;
  }
  action->second->defined_at = now;
  action->second->advance(static_cast<Timestamp>(message.position), reply);
}

void InstanceHost::forget_silent(Timestamp now) {
  std::erase_if(actions_,
                [now](const auto& action) { return action.second->defined_at + kForgetAfter < now; });
}

}  // namespace weir::udp
