#include <map>

#include "base/stored_ranges.h"
#include "operators/aggregate/sliding_panes.h"
#include "operators/window/grouping_operator.h"
#include "operators/window/pane_summaries.h"
#include "operators/window/window_grid.h"

namespace weir::operators {
namespace {

using Panes = std::map<std::int64_t, Block>;
constexpr std::size_t kMostSparePanes = 4096;

struct KeyWindows {
  // The pane that the last row went to, since the next one usually does too.
  std::int64_t recent_position = kNever;
  char* recent_block = nullptr;
  std::int64_t next_window = kNever;
  Panes open;
  SlidingPanes closed;
};

class TimeWindows final : public GroupingOperator<KeyWindows>, public Mergeable {
 public:
  TimeWindows(Grouping grouping, TimeWindow window)
      : KeyedBy(std::move(grouping)), grid_(std::move(window)) {}

  std::unique_ptr<Partial> make_partial() const override {
    return make_pane_partial(keying_, aggregates_.calls(), grid_.window());
  }

  bool merge(std::string_view bytes, Turn&) override {
    const std::optional<PaneSummary> summary = read_pane_summary(bytes, keying_.keys.size(), aggregates_);
    if (!summary) return false;
    counters_.rows_in += summary->rows;
    counters_.unusable += summary->unusable;
    const Slot slot = slot_for(summary->key, summary->time);
    if (slot == kNoSlot) return true;
    block_for(slot);
    const Block& pane = open_pane(states_[slot].open);
    if (aggregates_.has_room(pane, summary->block)) {
      aggregates_.merge(pane, summary->block);
    } else {
      counters_.dropped += summary->rows;
    }
    return true;
  }

 private:
  bool takes_rows_in_time_order() const override { return false; }
  bool tumbles() const { return grid_.window().size == grid_.window().every; }

  std::string describe_window() const override {
    const TimeWindow& window = grid_.window();
    std::string text = (tumbles() ? "tumble " : "hop ") + format_duration(window.size);
    if (!tumbles()) text += " every " + format_duration(window.every);
    return window.zone_name.empty() ? text : text + " in " + window.zone_name;
  }

  void process(const Batch& batch, Timestamp watermark, Turn& turn) override {
    if (batch.rows > 0) add_rows(batch, turn);
    Emitter out(*this, outputs_, turn);
    advance(watermark, out);
  }

  void add_rows(const Batch& batch, Turn& turn) {
    const std::string_view* keys = keys_of(batch, turn);
    const Value* times = batch.columns[keying_.time];
    char** blocks = turn.arena.allocate<char*>(batch.rows);
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const Slot slot = slot_for(keys[row], times[row].as_int());
      blocks[row] = slot == kNoSlot ? nullptr : block_for(slot);
    }
    aggregates_.add({blocks, batch.rows}, inputs_of(batch, turn), 0, aggregate_context(turn));
  }

  // Also makes the time's pane the current one.
  Slot slot_for(std::string_view key, Timestamp time) {
    if (time < pane_.start || time >= pane_.end) {
      pane_ = grid_.pane_of(time);
      first_window_ = grid_.first_window(pane_.position);
    }
    return first_window_ <= pane_.position ? acquire(key) : kNoSlot;
  }

  char* block_for(Slot slot) {
    KeyWindows& state = states_[slot];
    if (state.recent_position == pane_.position) return state.recent_block;
    const Block& block = open_pane(state.open);
    if (first_window_ < state.next_window) wait_for(slot, first_window_);
    state.recent_position = pane_.position;
    return state.recent_block = block.get();
  }

  const Block& open_pane(Panes& open) {
    if (const auto pane = open.find(pane_.position); pane != open.end()) return pane->second;
    if (spare_panes_.empty()) return open.emplace(pane_.position, aggregates_.create()).first->second;
    Panes::node_type pane = std::move(spare_panes_.back());
    spare_panes_.pop_back();
    pane.key() = pane_.position;
    return open.insert(std::move(pane)).position->second;
  }

  // The next window will most likely need as many, and reuse is cheaper than allocation.
  void recycle(Panes::node_type pane) {
    if (spare_panes_.size() == kMostSparePanes) return;
    aggregates_.clear(pane.mapped());
    spare_panes_.push_back(std::move(pane));
  }

  void wait_for(Slot slot, std::int64_t window) {
    states_[slot].next_window = window;
    table_.set_timer(slot, grid_.time_at(window + grid_.window().size) - 1);
  }

  void on_timer(Slot slot, Timestamp time, Emitter& out) override {
    KeyWindows& state = states_[slot];
    const std::int64_t window = state.next_window, following = window + grid_.window().every;
    const Bounds bounds{grid_.time_at(window), time + 1, time, true};
    if (tumbles()) {
      emit_group(slot, state.open.begin()->second, bounds, out);
      recycle(state.open.extract(state.open.begin()));
    } else {
      close_panes(state, window + grid_.window().size);
      state.closed.total(aggregates_, total_);
      emit_group(slot, total_, bounds, out);
      state.closed.evict_before(aggregates_, following);
    }
    state.recent_position = kNever;
    if (!state.closed.empty()) return wait_for(slot, following);
    if (state.open.empty()) return release(slot);
    wait_for(slot, std::max(following, grid_.first_window(state.open.begin()->first)));
  }

  void close_panes(KeyWindows& state, std::int64_t end) {
    for (auto pane = state.open.begin(); pane != state.open.end() && pane->first < end;
         pane = state.open.erase(pane)) {
      state.closed.push(aggregates_, pane->first, std::move(pane->second));
    }
  }

  void save_key(Slot slot, ByteWriter& out) const override {
    const KeyWindows& state = states_[slot];
    out.fixed(state.next_window);
    out.varint(state.open.size());
    for (const auto& [position, block] : state.open) {
      out.fixed(position);
      aggregates_.save(block, out);
    }
    state.closed.save(aggregates_, out);
  }

  void load_key(Slot slot, ByteReader& in) override {
    KeyWindows& state = states_[slot];
    state.next_window = read_moment(in);
    for (std::size_t left = in.count(); left > 0; --left) {
      Block& block = state.open[read_moment(in)];
      block = aggregates_.load(in);
      if (!block) in.fail();
    }
    state.closed.load(aggregates_, in);
    if (tumbles() && (state.open.empty() || !state.closed.empty())) in.fail();
  }

  WindowGrid grid_;
  WindowGrid::Pane pane_;
  std::int64_t first_window_ = 0;
  Block total_;
  std::vector<Panes::node_type> spare_panes_;
};

}  // namespace

OperatorPtr make_time_windows(Grouping grouping, TimeWindow window) {
  return std::make_unique<TimeWindows>(std::move(grouping), std::move(window));
}

}  // namespace weir::operators
