#include "operators/core/keyed_operator.h"

#include <algorithm>

#include "base/stored_ranges.h"

namespace weir::operators {

void KeyedOperator::need_keying(ColumnList& columns) const {
  need(columns, keying_.keys);
  need(columns, keying_.time);
}

std::string KeyedOperator::describe_keys(const ColumnNames& names) const {
  return keying_.keys.empty() ? "" : " by " + names.sql(keying_.keys);
}

std::string KeyedOperator::limit_message() const {
  return fmt::format("it holds at most {} keys; use a coarser key or raise max_keys", keying_.limits.keys);
}

const std::string_view* KeyedOperator::keys_of(const Batch& batch, Turn& turn) {
  return encode_keys(evaluate_all(keying_.keys, batch, context(turn)), keying_.keys.size(), batch.rows,
                     KeyMatch::Grouping, turn.arena);
}

void KeyedOperator::put_key(Slot slot, Emitter& out) const {
  ByteReader key(table_.key(slot));
  for (std::size_t i = 0; i < keying_.keys.size(); ++i) out.put(read_value(key));
}

Slot KeyedOperator::add_key(std::string_view key) {
  if (table_.size() >= keying_.limits.keys) {
    if (table_.idlest() == kNoSlot) {
      ++counters_.dropped;
      return kNoSlot;
    }
    release(table_.idlest());
    ++counters_.evicted;
  }
  const Slot slot = table_.add(key);
  reset_key(slot);
  return slot;
}

void KeyedOperator::release(Slot slot) {
  before_change(slot);
  reset_key(slot);
  table_.remove(slot);
}

void KeyedOperator::fire_earliest(Emitter& out) {
  const Timestamp time = table_.earliest_timer();
  table_.take_earliest(due_);
  Arena& arena = out.turn().arena;
  const Arena::Mark mark = arena.mark();
  for (const Slot slot : due_) {
    before_change(slot);
    table_.set_timer(slot, kNever);
    on_timer(slot, time, out);
    arena.rewind(mark);
  }
}

void KeyedOperator::finish(const Ending& ending, Turn& turn) {
  Emitter out(*this, outputs_, turn);
  fire_timers(std::min(final_watermark(ending), kNever), out);
  out.send(kLongAgo);
  Operator::finish(ending, turn);
}

Timestamp KeyedOperator::next_due() const {
  return std::min(table_.earliest_timer() + 1, Operator::next_due());
}

std::string KeyedOperator::shared_state() const {
  std::string state;
  ByteWriter out(state);
  save_shared(out);
  return state;
}

void KeyedOperator::begin_save(Snapshot& into) {
  into.shared = shared_state();
  saving_ = &into;
  unsaved_.assign(table_.slot_count(), true);
  next_to_save_ = 0;
  table_.for_each_free([this](Slot slot) { unsaved_[slot] = false; });
}

void KeyedOperator::write_key(Slot slot) {
  unsaved_[slot] = false;
  ByteWriter out(saving_->groups[key_group(table_.key(slot))]);
  out.text(table_.key(slot));
  out.fixed(table_.timer(slot));
  out.varint(table_.touched(slot));
  save_key(slot, out);
}

bool KeyedOperator::continue_save(std::size_t& budget) {
  for (; next_to_save_ < unsaved_.size(); ++next_to_save_, --budget) {
    if (budget == 0) return false;
    before_change(next_to_save_);
  }
  unsaved_ = {};
  saving_ = nullptr;
  return true;
}

bool KeyedOperator::load(const Snapshot& snapshot) {
  ByteReader shared(snapshot.shared);
  load_shared(shared);
  std::vector<std::pair<std::uint64_t, Slot>> touched;
  for (const auto& [group, bytes] : snapshot.groups) {
    ByteReader in(bytes);
    while (!in.at_end()) {
      const std::string_view key = in.text();
      const auto timer = in.fixed<Timestamp>();
      ByteReader values(key);
      while (!values.at_end()) read_value(values);
      if (!values.ok() || table_.find(key) != kNoSlot) return false;
      if (!is_moment(timer) && timer != kNever && timer != kEndOfInput) return false;
      const Slot slot = table_.add(key);
      reset_key(slot);
      table_.set_timer(slot, timer);
      if (const std::uint64_t when = in.varint()) touched.emplace_back(when, slot);
      load_key(slot, in);
    }
    if (!in.ok()) return false;
  }
  std::sort(touched.begin(), touched.end());
  for (const auto& [when, slot] : touched) table_.touch(slot);
  return shared.ok();
}

}  // namespace weir::operators
