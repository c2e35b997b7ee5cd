#include "operators/window/running_group.h"

namespace weir::operators {
namespace {

class Sessions final : public RunningGroups {
 public:
  Sessions(Grouping grouping, Micros gap) : RunningGroups(std::move(grouping)), gap_(gap) {}

 private:
  std::string describe_window() const override { return "session " + format_duration(gap_); }

  void process(const Batch& batch, Timestamp watermark, Turn& turn) override {
    Emitter out(*this, outputs_, turn);
    if (batch.rows > 0) {
      const AggregateInput* inputs = inputs_of(batch, turn);
      for_each_row(batch, keys_of(batch, turn), out, [&](Slot slot, std::size_t row, Timestamp time) {
        aggregates_.add(extend(slot, time).block, inputs, row, aggregate_context(turn));
        table_.set_timer(slot, time + gap_);
      });
    }
    advance(watermark, out);
  }

  void on_timer(Slot slot, Timestamp time, Emitter& out) override {
    emit_group(slot, states_[slot].block, {states_[slot].first, time, time}, out);
    release(slot);
  }

  Micros gap_;
};

}  // namespace

OperatorPtr make_sessions(Grouping grouping, Micros gap) {
  return std::make_unique<Sessions>(std::move(grouping), gap);
}

}  // namespace weir::operators
