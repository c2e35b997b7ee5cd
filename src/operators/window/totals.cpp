#include "operators/window/running_group.h"

namespace weir::operators {
namespace {

class RunningTotals final : public RunningGroups {
 public:
  explicit RunningTotals(Grouping grouping) : RunningGroups(std::move(grouping)) {}

 private:
  std::string describe_window() const override { return "running totals"; }
  bool has_timers() const override { return false; }

  void process(const Batch& batch, Timestamp watermark, Turn& turn) override {
    Emitter out(*this, outputs_, turn);
    if (batch.rows > 0) {
      const AggregateInput* inputs = inputs_of(batch, turn);
      for_each_row(batch, keys_of(batch, turn), out, [&](Slot slot, std::size_t row, Timestamp time) {
        const RunningGroup& group = extend(slot, time);
        aggregates_.add(group.block, inputs, row, aggregate_context(turn));
        table_.touch(slot);
        emit_group(slot, group.block, {group.first, group.last, time}, out);
      });
    }
    out.send(watermark);
  }
};

class FinalTotals final : public RunningGroups {
 public:
  explicit FinalTotals(Grouping grouping) : RunningGroups(std::move(grouping)) {}

  void finish(const Ending& ending, Turn& turn) override {
    // SQL gives a row even for no input when there is no GROUP BY.
    if (keying_.keys.empty() && table_.size() == 0)
      group_of(acquire({}), std::max<Timestamp>(ending.last_time, 0));
    RunningGroups::finish(ending, turn);
  }
  Timestamp next_due() const override { return kNever; }

 private:
  std::string describe_window() const override { return "totals"; }

  char* group_of(Slot slot, Timestamp time) {
    table_.set_timer(slot, kEndOfInput);
    return extend(slot, time).block.get();
  }

  void process(const Batch& batch, Timestamp, Turn& turn) override {
    if (batch.rows == 0) return;
    const std::string_view* keys = keys_of(batch, turn);
    char** blocks = turn.arena.allocate<char*>(batch.rows);
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const Slot slot = acquire(keys[row]);
      blocks[row] = slot == kNoSlot ? nullptr : group_of(slot, batch.columns[keying_.time][row].as_int());
    }
    aggregates_.add({blocks, batch.rows}, inputs_of(batch, turn), 0, aggregate_context(turn));
  }

  void on_timer(Slot slot, Timestamp, Emitter& out) override {
    const RunningGroup& group = states_[slot];
    emit_group(slot, group.block, {group.first, group.last, group.last}, out);
  }
};

}  // namespace

OperatorPtr make_totals(Grouping grouping, bool final_only) {
  if (final_only) return std::make_unique<FinalTotals>(std::move(grouping));
  return std::make_unique<RunningTotals>(std::move(grouping));
}

}  // namespace weir::operators
