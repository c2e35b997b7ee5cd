#include <numeric>

#include "operators/aggregate/sliding_panes.h"
#include "operators/window/grouping_operator.h"

namespace weir::operators {
namespace {

struct KeyRows {
  std::uint64_t count = 0;
  Block open;
  SlidingPanes closed;
};

class CountWindows final : public GroupingOperator<KeyRows> {
 public:
  CountWindows(Grouping grouping, std::uint64_t size, std::uint64_t every)
      : KeyedBy(std::move(grouping)), size_(size), every_(every), pane_(std::gcd(size, every)) {}

 private:
  bool has_timers() const override { return false; }
  std::string describe_window() const override {
    return size_ == every_ ? fmt::format("tumble {} rows", size_)
                           : fmt::format("hop {} rows every {}", size_, every_);
  }

  void process(const Batch& batch, Timestamp watermark, Turn& turn) override {
    Emitter out(*this, outputs_, turn);
    if (batch.rows > 0) {
      const AggregateInput* inputs = inputs_of(batch, turn);
      for_each_row(batch, keys_of(batch, turn), out, [&](Slot slot, std::size_t row, Timestamp time) {
        KeyRows& state = states_[slot];
        table_.touch(slot);
        if (!state.open) state.open = aggregates_.create();
        aggregates_.add(state.open, inputs, row, aggregate_context(turn));
        if (++state.count % pane_ == 0) close_pane(slot, time, out);
      });
    }
    out.send(watermark);
  }

  void close_pane(Slot slot, Timestamp time, Emitter& out) {
    KeyRows& state = states_[slot];
    state.closed.push(aggregates_, static_cast<std::int64_t>(state.count - pane_), std::move(state.open));
    if (state.count < size_) return;
    const std::uint64_t first = state.count - size_;
    state.closed.evict_before(aggregates_, static_cast<std::int64_t>(first));
    if (first % every_ != 0) return;
    state.closed.total(aggregates_, total_);
    emit_group(slot, total_, {time, time, time}, out);
    state.closed.evict_before(aggregates_, static_cast<std::int64_t>(first + every_));
  }

  void save_key(Slot slot, ByteWriter& out) const override {
    out.varint(states_[slot].count);
    aggregates_.save(states_[slot].open, out);
    states_[slot].closed.save(aggregates_, out);
  }

  void load_key(Slot slot, ByteReader& in) override {
    states_[slot].count = in.varint();
    states_[slot].open = aggregates_.load(in);
    states_[slot].closed.load(aggregates_, in);
  }

  std::uint64_t size_, every_, pane_;
  Block total_;
};

}  // namespace

OperatorPtr make_count_windows(Grouping grouping, std::uint64_t size, std::uint64_t every) {
  return std::make_unique<CountWindows>(std::move(grouping), size, every);
}

}  // namespace weir::operators
