#pragma once

#include "operators/core/emitter.h"
#include "operators/core/key.h"
#include "operators/core/key_table.h"

namespace weir::operators {

// A timer that no watermark reaches, and the end of input may.
inline constexpr Timestamp kEndOfInput = kNever - 1;

struct Keying {
  Exprs keys;
  ColumnId time = 0;  // The input's event time.
  Limits limits;
};

// What every operator with state per key shares: the key limit, timers, and snapshots that do not stop the
// flow. A key that is about to change during a snapshot is written first, so the snapshot is of one moment.
class KeyedOperator : public Operator {
 public:
  void finish(const Ending& ending, Turn& turn) override;
  Timestamp next_due() const override;

  bool stateful() const override { return true; }
  void begin_save(Snapshot& into) override;
  bool continue_save(std::size_t& budget) override;
  bool load(const Snapshot& snapshot) override;

  std::size_t held() const override { return table_.size(); }
  std::string limit_message() const override;

  // What a splitter needs to know of it.
  virtual const std::string_view* keys_of(const Batch& batch, Turn& turn);
  ColumnId time_column() const { return keying_.time; }
  virtual bool has_timers() const { return true; }
  virtual bool takes_rows_in_time_order() const { return true; }
  Timestamp earliest_timer() const { return table_.earliest_timer(); }
  // Timers before this fire at the end of input.
  virtual Timestamp final_watermark(const Ending& ending) const { return ending.last_time + 1; }
  std::string shared_state() const;

 protected:
  explicit KeyedOperator(Keying keying) : keying_(std::move(keying)) {}

  virtual void on_timer(Slot /*slot*/, Timestamp /*time*/, Emitter& /*out*/) {}

  virtual void reset_key(Slot slot) = 0;
  virtual void save_key(Slot slot, ByteWriter& out) const = 0;
  virtual void load_key(Slot slot, ByteReader& in) = 0;
  virtual void save_shared(ByteWriter&) const {}
  virtual void load_shared(ByteReader&) {}

  void need_keying(ColumnList& columns) const;
  std::string describe_keys(const ColumnNames& names) const;

  void put_key(Slot slot, Emitter& out) const;

  // The key's slot, ready to be changed. A new key at the limit evicts the idlest; if none is idle, its row
  // is counted as dropped and the answer is kNoSlot.
  Slot acquire(std::string_view key) {
    const Slot slot = table_.find(key);
    if (slot == kNoSlot) return add_key(key);
    before_change(slot);
    return slot;
  }
  void release(Slot slot);
  void fire_timers(Timestamp before, Emitter& out) {
    while (table_.earliest_timer() < before) fire_earliest(out);
  }

  // For input in time order: calls on_row(slot, row, time) with the timers between the rows fired in their
  // places.
  template <typename OnRow>
  void for_each_row(const Batch& batch, const std::string_view* keys, Emitter& out, OnRow on_row) {
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const Timestamp time = batch.columns[keying_.time][row].as_int();
      fire_timers(time, out);
      if (const Slot slot = acquire(keys[row]); slot != kNoSlot) on_row(slot, row, time);
    }
  }
  void advance(Timestamp watermark, Emitter& out) {
    fire_timers(watermark, out);
    out.send(watermark);
  }

  Keying keying_;
  KeyTable table_;
  ColumnList outputs_;  // What Emitter is given.

 private:
  Slot add_key(std::string_view key);
  void fire_earliest(Emitter& out);
  void before_change(Slot slot) {
    if (slot < unsaved_.size() && unsaved_[slot]) write_key(slot);
  }
  void write_key(Slot slot);

  std::vector<Slot> due_;
  Snapshot* saving_ = nullptr;
  std::vector<bool> unsaved_;
  Slot next_to_save_ = 0;
};

// Holds a State for each key.
template <typename State, typename Base = KeyedOperator>
class KeyedBy : public Base {
 protected:
  using Base::Base;
  void reset_key(Slot slot) override {
    if (slot == states_.size()) {
      states_.emplace_back();
    } else {
      states_[slot] = State{};
    }
  }

  std::vector<State> states_;
};

}  // namespace weir::operators
