#include <algorithm>
#include <list>

#include "base/stored_ranges.h"
#include "operators/join/stream_join.h"

namespace weir::operators {
namespace {

struct Held {
  Timestamp until = 0;  // The last time at which a partner can come.
  bool matched = false;
  StoredRow row;
};

struct KeyRows {
  std::list<Held> left, right;
};

// That is at the end, unless the clock has been put back.
void insert_in_order(std::list<Held>& rows, Held held) {
  auto place = rows.end();
  while (place != rows.begin() && std::prev(place)->until > held.until) --place;
  rows.insert(place, std::move(held));
}

class IntervalJoin final : public KeyedBy<KeyRows, StreamJoinBase> {
 public:
  IntervalJoin(StreamJoin join, Micros earliest, Micros latest)
      : KeyedBy(std::move(join)),
        earliest_(earliest),
        latest_(latest),
        keep_left_(std::max<Micros>(latest, 0)),
        keep_right_(std::max<Micros>(-earliest, 0)) {}

  std::string describe(const ColumnNames& names) const override { return "interval " + describe_join(names); }
  std::string limit_message() const override {
    return fmt::format("rows waiting for a partner may take {} bytes (max_buffer), and {}",
                       keying_.limits.buffer_bytes, KeyedOperator::limit_message());
  }

 private:
  Timestamp final_watermark(const Ending& ending) const override {
    return ending.complete ? kNever : ending.last_time + 1;
  }
  static std::size_t cost(const Held& held) { return 2 * sizeof held + held.row.bytes(); }

  void process(const Batch& batch, Timestamp watermark, Turn& turn) override {
    Emitter out(*this, outputs_, turn);
    if (batch.rows > 0) {
      for_each_row(batch, keys_of(batch, turn), out, [&](Slot slot, std::size_t row, Timestamp time) {
        add(slot, is_left(batch, row),
            StoredRow(batch, row, is_left(batch, row) ? left_columns_ : right_columns_), time, out);
        wait(slot);
      });
    }
    advance(watermark, out);
  }

  void add(Slot slot, bool left, StoredRow row, Timestamp time, Emitter& out) {
    KeyRows& state = states_[slot];
    if (!left && has_null(table_.key(slot))) return;
    Held held{time + (left ? keep_left_ : keep_right_), false, std::move(row)};
    // The rows are in time order, and in a join with yesterday nearly all of them are too recent.
    const Timestamp last_until = left ? time + latest_ + keep_right_ : time - earliest_ + keep_left_;
    for (Held& other : left ? state.right : state.left) {
      if (other.until > last_until) break;
      if (try_pair(left ? held.row : other.row, left ? other.row : held.row, time, out))
        held.matched = other.matched = true;
    }
    if (bytes_ > keying_.limits.buffer_bytes) {
      ++counters_.dropped;
      return;
    }
    bytes_ += cost(held);
    insert_in_order(left ? state.left : state.right, std::move(held));
  }

  void wait(Slot slot) {
    const auto first = [](const std::list<Held>& rows) { return rows.empty() ? kNever : rows.front().until; };
    const Timestamp due = std::min(first(states_[slot].left), first(states_[slot].right));
    if (due == kNever) return release(slot);
    table_.set_timer(slot, due);
  }

  void on_timer(Slot slot, Timestamp time, Emitter& out) override {
    KeyRows& state = states_[slot];
    for (std::list<Held>* rows : {&state.left, &state.right}) {
      for (; !rows->empty() && rows->front().until <= time; rows->pop_front()) {
        if (rows == &state.left && !rows->front().matched) send_unmatched(rows->front().row, time, out);
        bytes_ -= cost(rows->front());
      }
    }
    wait(slot);
  }

  void save_key(Slot slot, ByteWriter& out) const override {
    for (const std::list<Held>* rows : {&states_[slot].left, &states_[slot].right}) {
      out.varint(rows->size());
      for (const Held& held : *rows) {
        out.fixed(held.until);
        out.fixed(held.matched);
        held.row.save(out);
      }
    }
  }

  void load_rows(ByteReader& in, std::list<Held>& rows, std::size_t width) {
    for (std::size_t left = in.count(); left > 0; --left) {
      Held held{read_moment(in), in.fixed<bool>(), StoredRow(in, width)};
      bytes_ += cost(held);
      insert_in_order(rows, std::move(held));
    }
  }
  void load_key(Slot slot, ByteReader& in) override {
    load_rows(in, states_[slot].left, left_columns_.size());
    load_rows(in, states_[slot].right, right_columns_.size());
  }

  Micros earliest_, latest_;
  Micros keep_left_, keep_right_;
  std::size_t bytes_ = 0;
};

}  // namespace

OperatorPtr make_interval_join(StreamJoin join, Micros earliest, Micros latest) {
  return std::make_unique<IntervalJoin>(std::move(join), earliest, latest);
}

}  // namespace weir::operators
