#include "operators/history/history.h"

#include "base/stored_ranges.h"
#include "operators/aggregate/sliding_panes.h"

namespace weir::operators {
namespace {

// One aggregate over a frame, shared by all keys.
struct FramedAggregate {
  explicit FramedAggregate(const HistoryCall& call) : set({call.aggregate}), frame(call.frame) {}
  AggregateSet set;
  Frame frame;
  const AggregateInput* inputs = nullptr;
  Block total;
};

class Everything final : public Memory {
 public:
  explicit Everything(const FramedAggregate& shared) : shared_(shared), block_(shared.set.create()) {}
  Value step(const HistoryStep& step) override {
    shared_.set.add(block_, shared_.inputs, step.row, step.context);
    return shared_.set.result(0, block_, step.context);
  }
  void save(ByteWriter& out) const override { shared_.set.save(block_, out); }
  void load(ByteReader& in) override {
    block_ = shared_.set.load(in);
    if (!block_) in.fail();
  }

 private:
  const FramedAggregate& shared_;
  Block block_;
};

class Recent final : public Memory {
 public:
  explicit Recent(FramedAggregate& shared) : shared_(shared) {}
  Value step(const HistoryStep& step) override {
    const AggregateSet& set = shared_.set;
    const std::int64_t position = shared_.frame.by_time ? step.time : ++rows_;
    Block pane = set.create();
    set.add(pane, shared_.inputs, step.row, step.context);
    const std::int64_t first = position - *shared_.frame.preceding;
    if (moving_) {
      moving_->add(pane.get());
      panes_.for_each_before(first, [this](const char* old) { moving_->remove(old); });
    }
    panes_.push(set, position, std::move(pane));
    panes_.evict_before(set, first);
    if (!moving_ && set.keeps_values() && panes_.size() > kMostPanesMerged) start_moving();
    if (moving_) return moving_->result();
    panes_.total(set, shared_.total);
    return set.result(0, shared_.total, step.context);
  }
  void save(ByteWriter& out) const override {
    out.fixed(rows_);
    panes_.save(shared_.set, out);
  }
  void load(ByteReader& in) override {
    rows_ = read_tally(in);
    panes_.load(shared_.set, in);
  }

 private:
  static constexpr std::size_t kMostPanesMerged = 16;

  void start_moving() {
    moving_ = shared_.set.make_moving(0);
    if (moving_) panes_.for_each_before(INT64_MAX, [this](const char* pane) { moving_->add(pane); });
  }

  FramedAggregate& shared_;
  std::int64_t rows_ = 0;
  SlidingPanes panes_;
  std::unique_ptr<MovingTotal> moving_;  // Not saved, since the panes give it again.
};

class History final : public KeyedOperator {
 public:
  History(Keying keying, std::vector<HistoryCall> calls)
      : KeyedOperator(std::move(keying)), calls_(std::move(calls)) {
    for (const HistoryCall& call : calls_)
      framed_.push_back(call.function ? nullptr : std::make_unique<FramedAggregate>(call));
  }

  void prune(ColumnList& columns, const ColumnNames&) override {
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      std::erase(columns, calls_[i].output);
      need(columns, calls_[i].args);
      if (framed_[i]) framed_[i]->set.need_inputs(columns);
    }
    need_keying(columns);
  }

  std::string describe(const ColumnNames& names) const override {
    std::string text = "history" + describe_keys(names) + ":";
    for (const HistoryCall& call : calls_)
      text += (&call == calls_.data() ? " " : ", ") + call.describe(names);
    return text;
  }

 private:
  bool has_timers() const override { return false; }

  void process(const Batch& batch, Timestamp watermark, Turn& turn) override {
    if (batch.rows > 0) add_columns(batch, turn);
    emit(batch, watermark, turn);
  }

  void add_columns(const Batch& batch, Turn& turn) {
    auto* args = turn.arena.allocate<const Value**>(calls_.size());
    auto* results = turn.arena.allocate<Value*>(calls_.size());
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      args[i] = evaluate_all(calls_[i].args, batch, context(turn));
      if (framed_[i]) framed_[i]->inputs = framed_[i]->set.evaluate(batch, keying_.time, context(turn));
      batch.columns[calls_[i].output] = results[i] = turn.arena.allocate<Value>(batch.rows);
    }
    const std::string_view* keys = keys_of(batch, turn);
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const Slot slot = acquire(keys[row]);  // Never refused: every key here can be evicted.
      table_.touch(slot);
      const Timestamp time = batch.columns[keying_.time][row].as_int();
      for (std::size_t i = 0; i < calls_.size(); ++i) {
        results[i][row] =
            turn.arena.copy(memory(slot, i).step({args[i], row, time, {turn.arena, counters_}}));
      }
    }
  }

  Memory& memory(Slot slot, std::size_t call) const { return *memories_[slot * calls_.size() + call]; }

  std::unique_ptr<Memory> make_memory(std::size_t call) const {
    if (!framed_[call]) return calls_[call].function->make();
    if (framed_[call]->frame.preceding) return std::make_unique<Recent>(*framed_[call]);
    return std::make_unique<Everything>(*framed_[call]);
  }

  void reset_key(Slot slot) override {
    memories_.resize(table_.slot_count() * calls_.size());
    for (std::size_t i = 0; i < calls_.size(); ++i) memories_[slot * calls_.size() + i] = make_memory(i);
  }
  void save_key(Slot slot, ByteWriter& out) const override {
    for (std::size_t i = 0; i < calls_.size(); ++i) memory(slot, i).save(out);
  }
  void load_key(Slot slot, ByteReader& in) override {
    for (std::size_t i = 0; i < calls_.size(); ++i) memory(slot, i).load(in);
  }

  std::vector<HistoryCall> calls_;
  std::vector<std::unique_ptr<FramedAggregate>> framed_;
  std::vector<std::unique_ptr<Memory>> memories_;
};

}  // namespace

std::string HistoryCall::describe(const ColumnNames& names) const {
  if (!function) {
    if (!frame.preceding) return aggregate.describe(names);
    const std::string span =
        frame.by_time ? format_duration(*frame.preceding) : fmt::format("{} rows", *frame.preceding);
    return aggregate.describe(names) + " back " + span;
  }
  std::string text;
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (!args[i]) continue;
    if (!text.empty()) text += ", ";
    if (i >= function->required) text += fmt::format("{} => ", function->parameters[i].name);
    text += names.sql(args[i]);
  }
  return fmt::format("{}({})", function->name, text);
}

OperatorPtr make_history(Keying keying, std::vector<HistoryCall> calls) {
  return std::make_unique<History>(std::move(keying), std::move(calls));
}

}  // namespace weir::operators
