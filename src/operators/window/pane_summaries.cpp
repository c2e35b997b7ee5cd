#include "operators/window/pane_summaries.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <deque>

#include "operators/window/window_grid.h"

namespace weir::operators {
namespace {

constexpr std::uint8_t kVersion = 1;
// Keeps a summary small enough to send when its aggregates keep values.
constexpr std::uint64_t kMostRowsKept = 4096;

class PanePartial final : public WindowPartial {
 public:
  PanePartial(Keying keying, std::vector<AggregateCall> calls, TimeWindow window)
      : keying_(std::move(keying)), aggregates_(std::move(calls)), grid_(std::move(window)) {}

  void add(const Batch& batch, Turn& turn) override {
    if (batch.rows == 0) return;
    const expr::Context context{turn.arena, counters_.unusable};
    const std::string_view* keys =
        encode_keys(evaluate_all(keying_.keys, batch, context), keying_.keys.size(), batch.rows,
                    KeyMatch::Grouping, turn.arena);
    char** blocks = turn.arena.allocate<char*>(batch.rows);
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const Timestamp time = batch.columns[keying_.time][row].as_int();
      if (time < pane_.start || time >= pane_.end) pane_ = grid_.pane_of(time);
      Group& group = group_for(keys[row], time);
      ++group.rows;
      blocks[row] = grid_.first_window(pane_.position) <= pane_.position ? group.block.get() : nullptr;
    }
    aggregates_.add({blocks, batch.rows}, aggregates_.evaluate(batch, keying_.time, context), 0,
                    {turn.arena, counters_});
  }

  void take(std::vector<Summary>& into) override {
    for (const Group& group : groups_) {
      ByteWriter out(into.emplace_back(Summary{key_group(group.key), group.last_moment}).bytes);
      out.fixed(kVersion);
      out.text(group.key);
      out.fixed(group.time);
      out.varint(group.rows);
      out.varint(std::exchange(counters_.unusable, 0));
      aggregates_.save(group.block, out);
    }
    index_.clear();
    groups_.clear();
    earliest_ = kNever;
  }

  Timestamp earliest() const override { return earliest_; }

 private:
  struct Group {
    std::string key;
    Timestamp time = 0;
    Timestamp last_moment = 0;
    Block block;
    std::uint64_t rows = 0;
  };

  Group& group_for(std::string_view key, Timestamp time) {
    const auto known = index_.find(std::pair(pane_.position, key));
    if (known != index_.end() && !(aggregates_.keeps_values() && known->second->rows == kMostRowsKept))
      return *known->second;
    Group& group = groups_.emplace_back(Group{std::string(key), time, pane_.end - 1, aggregates_.create()});
    index_[{pane_.position, group.key}] = &group;
    earliest_ = std::min(earliest_, group.last_moment);
    return group;
  }

  Keying keying_;
  AggregateSet aggregates_;
  WindowGrid grid_;
  WindowGrid::Pane pane_;
  Counters counters_;
  Timestamp earliest_ = kNever;
  std::deque<Group> groups_;  // In the order of their first rows, so equal input gives equal summaries.
  absl::flat_hash_map<std::pair<std::int64_t, std::string_view>, Group*> index_;
};

bool is_key(std::string_view bytes, std::size_t width) {
  ByteReader in(bytes);
  for (; width > 0; --width) read_value(in);
  return in.ok() && in.at_end();
}

}  // namespace

std::unique_ptr<Partial> make_pane_partial(const Keying& keying, const std::vector<AggregateCall>& calls,
                                           const TimeWindow& window) {
  if (std::ranges::any_of(calls, [](const AggregateCall& call) { return call.function->needs_order; }))
    return nullptr;
  return std::make_unique<PanePartial>(keying, calls, window);
}

std::optional<PaneSummary> read_pane_summary(std::string_view bytes, std::size_t key_width,
                                             const AggregateSet& aggregates) {
  ByteReader in(bytes);
  if (in.fixed<std::uint8_t>() != kVersion) return std::nullopt;
  PaneSummary summary{in.text(), in.fixed<Timestamp>(), in.varint(), in.varint(), aggregates.load(in)};
  const bool sound = in.ok() && in.at_end() && summary.block && is_key(summary.key, key_width) &&
                     summary.time > -kMaxDuration && summary.time < kMaxDuration;
  return sound ? std::optional(std::move(summary)) : std::nullopt;
}

}  // namespace weir::operators
