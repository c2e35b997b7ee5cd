#include <absl/container/node_hash_map.h>

#include <algorithm>
#include <list>

#include "operators/join/joins.h"

namespace weir::operators {
namespace {

class TableJoin final : public Operator {
 public:
  TableJoin(JoinCondition condition, std::shared_ptr<const Table> table,
            std::shared_ptr<const TableColumns> columns)
      : condition_(std::move(condition)), table_(std::move(table)), columns_(std::move(columns)) {}

  void prune(ColumnList& columns, const ColumnNames&) override {
    need(columns, condition_.on);
    for (const auto& [id, index] : *columns_) {
      if (std::erase(columns, id) > 0) used_.emplace_back(id, index);
    }
    outputs_ = carried_ = columns;
    for (const auto& [id, index] : used_) outputs_.push_back(id);
  }
  std::string describe(const ColumnNames& names) const override {
    return "table " + condition_.describe(names);
  }

  bool depends_on_timing() const override { return true; }

 private:
  using Bucket = std::list<Slot>;
  struct Indexed {
    std::pair<const std::string, Bucket>* bucket = nullptr;
    Bucket::iterator place;
  };
  // Pairs to check. A left join follows each row's candidates with kNoSlot, its row of NULLs.
  struct Pairs {
    std::uint32_t* rows;
    Slot* slots;
    std::size_t count = 0;
    std::size_t last_matched = SIZE_MAX;
  };

  void process(const Batch& batch, Timestamp watermark, Turn& turn) override {
    if (batch.rows == 0) return emit(batch, watermark, turn);
    table_->for_each_change(seen_version_, [&](Slot slot) { reindex(slot, turn); });
    const std::string_view* keys = keys_of(condition_.left_keys, batch, turn);
    Pairs pairs{turn.arena.allocate<std::uint32_t>(kBatchRows), turn.arena.allocate<Slot>(kBatchRows)};
    const auto add = [&](std::uint32_t row, Slot slot) {
      pairs.rows[pairs.count] = row;
      pairs.slots[pairs.count] = slot;
      if (++pairs.count == kBatchRows) send(batch, pairs, kLongAgo, turn);
    };
    for (std::uint32_t row = 0; row < batch.rows; ++row) {
      if (const auto found = index_.find(absl::string_view(keys[row].data(), keys[row].size()));
          found != index_.end()) {
        for (const Slot slot : found->second) add(row, slot);
      }
      if (condition_.outer) add(row, kNoSlot);
    }
    send(batch, pairs, watermark, turn);
  }

  const std::string_view* keys_of(const Exprs& keys, const Batch& batch, Turn& turn) {
    return encode_keys(evaluate_all(keys, batch, context(turn)), keys.size(), batch.rows, KeyMatch::Joining,
                       turn.arena);
  }

  void add_table_columns(const Batch& batch, const Slot* slots, Arena& arena) const {
    for (const auto& [id, index] : used_) {
      auto* values = arena.allocate<Value>(batch.rows);
      for (std::size_t i = 0; i < batch.rows; ++i)
        values[i] = slots[i] == kNoSlot ? Value() : table_->row(slots[i])[index];
      batch.columns[id] = values;
    }
  }

  void reindex(Slot slot, Turn& turn) {
    if (slot >= indexed_.size()) indexed_.resize(slot + 1);
    if (auto* bucket = std::exchange(indexed_[slot].bucket, nullptr)) {
      bucket->second.erase(indexed_[slot].place);
      if (bucket->second.empty()) index_.erase(index_.find(bucket->first));
    }
    if (!table_->holds(slot)) return;
    const Arena::Mark mark = turn.arena.mark();
    const Batch row = empty_batch(1, turn.width, turn.arena);
    add_table_columns(row, &slot, turn.arena);
    auto& bucket = *index_.try_emplace(std::string(*keys_of(condition_.right_keys, row, turn))).first;
    indexed_[slot] = {&bucket, bucket.second.insert(bucket.second.end(), slot)};
    turn.arena.rewind(mark);
  }

  void send(const Batch& left, Pairs& pairs, Timestamp watermark, Turn& turn) {
    if (pairs.count == 0) return emit({}, watermark, turn);
    const Arena::Mark mark = turn.arena.mark();
    const Batch joined = gather(left, carried_, pairs.rows, pairs.count, turn.width, turn.arena);
    add_table_columns(joined, pairs.slots, turn.arena);
    const Value* truths = truth_of(condition_.on, joined, context(turn));
    auto* kept = turn.arena.allocate<std::uint32_t>(pairs.count);
    std::size_t count = 0;
    for (std::uint32_t i = 0; i < pairs.count; ++i) {
      if (pairs.slots[i] == kNoSlot ? pairs.last_matched == pairs.rows[i] : !truths[i].is_true()) continue;
      pairs.last_matched = pairs.rows[i];
      kept[count++] = i;
    }
    emit(gather(joined, outputs_, kept, count, turn.width, turn.arena), watermark, turn);
    turn.arena.rewind(mark);
    pairs.count = 0;
  }

  JoinCondition condition_;
  std::shared_ptr<const Table> table_;
  std::shared_ptr<const TableColumns> columns_;
  TableColumns used_;
  ColumnList carried_, outputs_;
  absl::node_hash_map<std::string, Bucket> index_;
  std::vector<Indexed> indexed_;
  std::uint64_t seen_version_ = 0;
};

}  // namespace

OperatorPtr make_table_join(JoinCondition condition, std::shared_ptr<const Table> table,
                            std::shared_ptr<const TableColumns> columns) {
  return std::make_unique<TableJoin>(std::move(condition), std::move(table), std::move(columns));
}

}  // namespace weir::operators
