#include "operators/alarm/alarm.h"

#include <algorithm>

#include "base/stored_ranges.h"
#include "operators/replicas/replicated.h"

namespace weir::operators {
namespace {

// With its timer set, a key that is not raised is pending, and one that is raised is clearing.
struct KeyAlarm {
  bool raised = false;
  Timestamp since = kNever;
  StoredRow latest;
};

class Alarm : public KeyedBy<KeyAlarm> {
 public:
  explicit Alarm(AlarmSpec spec) : KeyedBy(spec.keying), spec_(std::move(spec)) {}

  void prune(ColumnList& columns, const ColumnNames& names) override {
    std::erase(columns, spec_.alarm);
    std::erase(columns, spec_.moment);
    outputs_ = carried_ = names.sorted(columns);
    outputs_.insert(outputs_.end(), {spec_.alarm, spec_.moment});
    need_keying(columns);
    need(columns, Exprs{spec_.when, spec_.clear_when});
  }

  std::string limit_message() const override {
    return KeyedOperator::limit_message() + " (a key with a pending or raised alarm is never forgotten)";
  }

  std::size_t visit_raised(const ColumnNames& names, std::size_t& most,
                           const std::function<void(const RaisedAlarm&)>& visit) const {
    std::size_t left = raised_;
    for (Slot slot = 0; slot < states_.size() && left > 0 && most > 0; ++slot) {
      const KeyAlarm& state = states_[slot];
      if (!state.raised || !table_.holds(slot)) continue;
      RaisedAlarm alarm{.since = state.since, .silent = !spec_.when};
      ByteReader key(table_.key(slot));
      for (const ExprPtr& part : keying_.keys) alarm.key.emplace_back(names.sql(part), read_value(key));
      for (std::size_t i = 0; i < carried_.size(); ++i)
        alarm.row.emplace_back(names.of(carried_[i]), state.latest[i]);
      visit(alarm);
      --left;
      --most;
    }
    return raised_;
  }

 protected:
  std::string describe_alarm(const ColumnNames& names, const std::string& condition) const {
    return fmt::format("alarm{} when {}: {}", describe_keys(names), condition, names.list(carried_));
  }

  void toggle(Slot slot, Timestamp time, Emitter& out) {
    KeyAlarm& state = states_[slot];
    state.raised = !state.raised;
    state.since = time;
    state.raised ? ++raised_ : --raised_;
    out.put(state.latest.values());
    out.put(Value::text(state.raised ? "raised" : "cleared"));
    out.put(Value::time(time));
    out.end_row();
  }

  void save_key(Slot slot, ByteWriter& out) const override {
    out.fixed(states_[slot].raised);
    states_[slot].latest.save(out);
  }
  void load_key(Slot slot, ByteReader& in) override {
    states_[slot].raised = in.fixed<bool>();
    if (states_[slot].raised) ++raised_;
    states_[slot].latest = StoredRow(in, carried_.size());
  }

  AlarmSpec spec_;
  ColumnList carried_;
  std::size_t raised_ = 0;
};

// A key whose alarm is neither pending nor raised has nothing to remember, and is not held.
class ConditionAlarm final : public Alarm {
 public:
  using Alarm::Alarm;

  std::string describe(const ColumnNames& names) const override {
    return describe_alarm(names, fmt::format("{} for {}, clear when {} for {}", names.sql(spec_.when),
                                             format_duration(spec_.hold), names.sql(spec_.clear_when),
                                             format_duration(spec_.clear_hold)));
  }

 private:
  void process(const Batch& batch, Timestamp watermark, Turn& turn) override {
    Emitter out(*this, outputs_, turn);
    if (batch.rows > 0) {
      const Value* raises = truth_of(spec_.when, batch, context(turn));
      const Value* clears = truth_of(spec_.clear_when, batch, context(turn));
      const std::string_view* keys = keys_of(batch, turn);
      for (std::size_t row = 0; row < batch.rows; ++row) {
        const Timestamp time = batch.columns[keying_.time][row].as_int();
        fire_timers(time, out);
        if (!raises[row].is_true() && table_.find(keys[row]) == kNoSlot) continue;
        const Slot slot = acquire(keys[row]);
        if (slot == kNoSlot) continue;
        states_[slot].latest.assign(batch, row, carried_);
        observe(slot, states_[slot].raised ? clears[row] : raises[row], time, out);
      }
    }
    advance(watermark, out);
  }

  // `truth` is that of the condition which would change the alarm.
  void observe(Slot slot, Value truth, Timestamp time, Emitter& out) {
    if (truth.is_null()) return;
    const bool raised = states_[slot].raised;
    if (!truth.is_true()) return raised ? table_.set_timer(slot, kNever) : release(slot);
    const Micros hold = raised ? spec_.clear_hold : spec_.hold;
    if (hold == 0) return on_timer(slot, time, out);
    if (table_.timer(slot) == kNever) table_.set_timer(slot, time + hold);
  }

  void on_timer(Slot slot, Timestamp time, Emitter& out) override {
    toggle(slot, time, out);
    if (!states_[slot].raised) release(slot);
  }
};

class SilenceAlarm final : public Alarm {
 public:
  using Alarm::Alarm;

  std::string describe(const ColumnNames& names) const override {
    return describe_alarm(names, "silent for " + format_duration(spec_.hold) +
                                     (spec_.expected ? ", expecting a table's keys" : ""));
  }

  void resume(Timestamp clock) override {
    listening_since_ = clock == kLongAgo ? listening_since_ : clock;
    Alarm::resume(clock);
  }

 private:
  // A table's 7 and a topic's '7' are the same device.
  KeyMatch key_match() const { return spec_.expected ? KeyMatch::Joining : KeyMatch::Grouping; }

  void process(const Batch& batch, Timestamp watermark, Turn& turn) override {
    Emitter out(*this, outputs_, turn);
    if (batch.rows > 0) {
      expect_keys(batch.columns[keying_.time][0].as_int(), turn);
      const std::string_view* keys = encode_keys(evaluate_all(keying_.keys, batch, context(turn)),
                                                 keying_.keys.size(), batch.rows, key_match(), turn.arena);
      for_each_row(batch, keys, out, [&](Slot slot, std::size_t row, Timestamp time) {
        states_[slot].latest.assign(batch, row, carried_);
        if (states_[slot].raised) toggle(slot, time, out);
        table_.set_timer(slot, time + spec_.hold);
      });
    } else if (watermark > kLongAgo) {
      expect_keys(watermark + spec_.lateness, turn);
    }
    advance(watermark, out);
  }

  void expect_keys(Timestamp now, Turn& turn) {
    if (!spec_.expected) return;
    spec_.expected->for_each_change(seen_version_, [&](Slot row) {
      if (spec_.expected->holds(row)) expect(spec_.expected->key_of(row), now, turn.arena);
    });
  }

  void expect(std::string_view table_key, Timestamp now, Arena& arena) {
    ByteReader reader(table_key);
    std::vector<Value> key(keying_.keys.size()), row(carried_.size());
    std::vector<const Value*> key_columns;
    for (std::size_t i = 0; i < key.size(); ++i) {
      key[i] = read_value(reader);
      key_columns.push_back(&key[i]);
      const auto place = std::find(carried_.begin(), carried_.end(), keying_.keys[i]->column);
      if (place != carried_.end()) row[static_cast<std::size_t>(place - carried_.begin())] = key[i];
    }
    const std::string_view bytes = *encode_keys(key_columns.data(), key.size(), 1, key_match(), arena);
    if (table_.find(bytes) != kNoSlot) return;
    const Slot slot = acquire(bytes);
    if (slot == kNoSlot) return;
    states_[slot].latest = StoredRow(row);
    table_.set_timer(slot, now + spec_.hold);
  }

  void on_timer(Slot slot, Timestamp time, Emitter& out) override {
    if (time < listening_since_ + spec_.hold) return table_.set_timer(slot, listening_since_ + spec_.hold);
    toggle(slot, time, out);
  }

  void save_shared(ByteWriter& out) const override { out.fixed(listening_since_); }
  void load_shared(ByteReader& in) override { listening_since_ = as_watermark(in.fixed<Timestamp>()); }

  Timestamp listening_since_ = kLongAgo;
  std::uint64_t seen_version_ = 0;
};

}  // namespace

OperatorPtr make_alarm(AlarmSpec spec) {
  if (spec.when) return std::make_unique<ConditionAlarm>(std::move(spec));
  return std::make_unique<SilenceAlarm>(std::move(spec));
}

std::size_t visit_raised(const Operator& step, const ColumnNames& names, std::size_t& most,
                         const std::function<void(const RaisedAlarm&)>& visit) {
  if (const auto* alarm = dynamic_cast<const Alarm*>(&step)) return alarm->visit_raised(names, most, visit);
  const auto* replicated = dynamic_cast<const Replicated*>(&step);
  if (replicated == nullptr || dynamic_cast<const Alarm*>(&replicated->model()) == nullptr) return 0;
  std::size_t raised = 0;
  for (const KeyedOperator* group : replicated->instances())
    raised += visit_raised(*group, names, most, visit);
  return raised;
}

}  // namespace weir::operators
