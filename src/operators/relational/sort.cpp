#include <algorithm>

#include "data/convert.h"
#include "operators/core/emitter.h"
#include "operators/core/stored_row.h"
#include "operators/relational/relational.h"

namespace weir::operators {
namespace {

// A stored row is its sort keys, then the carried columns.
class Sort final : public Operator {
 public:
  Sort(std::vector<SortKey> keys, std::optional<std::uint64_t> keep, Limits limits)
      : keys_(std::move(keys)), keep_(keep), limits_(limits) {}

  void prune(ColumnList& columns, const ColumnNames&) override {
    carried_ = columns;
    for (const SortKey& key : keys_) stored_.push_back(key.expr);
    for (const ColumnId id : carried_) stored_.push_back(expr::column(id));
    need(columns, stored_);
  }
  std::string describe(const ColumnNames& names) const override {
    std::string text = "sort by";
    for (const SortKey& key : keys_)
      text += (&key == keys_.data() ? " " : ", ") + names.sql(key.expr) + (key.descending ? " desc" : "");
    return text;
  }
  std::size_t held() const override { return rows_.size(); }
  std::string limit_message() const override {
    return fmt::format("ORDER BY may take {} bytes; add a LIMIT, or raise max_buffer", limits_.buffer_bytes);
  }
  Timestamp next_due() const override { return kNever; }

  void finish(const Ending& ending, Turn& turn) override {
    sort_and_trim();
    Emitter out(*this, carried_, turn);
    for (const StoredRow& row : rows_) {
      out.put(row.values().subspan(keys_.size()));
      out.end_row();
    }
    out.send(kLongAgo);
    Operator::finish(ending, turn);
  }

 private:
  void process(const Batch& batch, Timestamp, Turn& turn) override {
    if (batch.rows == 0) return;
    const Value** columns = evaluate_all(stored_, batch, context(turn));
    std::vector<Value> values(stored_.size());
    for (std::size_t row = 0; row < batch.rows; ++row) {
      if (bytes_ > limits_.buffer_bytes) {
        ++counters_.dropped;
        continue;
      }
      for (std::size_t i = 0; i < values.size(); ++i) values[i] = columns[i][row];
      bytes_ += rows_.emplace_back(values).bytes();
    }
    if (keep_ && rows_.size() / 2 > *keep_) sort_and_trim();
  }

  bool before(const StoredRow& a, const StoredRow& b) const {
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      if (a[i].is_null() != b[i].is_null()) return a[i].is_null() == keys_[i].nulls_first;
      if (const int sign = order(a[i], b[i])) return (sign > 0) == keys_[i].descending;
    }
    return false;
  }

  void sort_and_trim() {
    std::stable_sort(rows_.begin(), rows_.end(),
                     [this](const StoredRow& a, const StoredRow& b) { return before(a, b); });
    for (; keep_ && rows_.size() > *keep_; rows_.pop_back()) bytes_ -= rows_.back().bytes();
  }

  std::vector<SortKey> keys_;
  std::optional<std::uint64_t> keep_;
  Limits limits_;
  ColumnList carried_;
  Exprs stored_;
  std::vector<StoredRow> rows_;
  std::size_t bytes_ = 0;
};

}  // namespace

OperatorPtr make_sort(std::vector<SortKey> keys, std::optional<std::uint64_t> keep, Limits limits) {
  return std::make_unique<Sort>(std::move(keys), keep, limits);
}

std::string Limit::describe(const ColumnNames&) const {
  return fmt::format("limit {} offset {}", count_ ? std::to_string(*count_) : "all", offset_);
}

void Limit::process(const Batch& batch, Timestamp watermark, Turn& turn) {
  const std::uint64_t seen = counters_.rows_in - batch.rows;
  const std::uint64_t skip = std::min<std::uint64_t>(batch.rows, offset_ - std::min(offset_, seen));
  const std::uint64_t rows =
      count_ ? std::min(batch.rows - skip, *count_ - counters_.rows_out) : batch.rows - skip;
  if (rows > 0) {
    for (const ColumnId id : carried_) batch.columns[id] += skip;
  }
  emit({rows, batch.columns}, watermark, turn);
}

}  // namespace weir::operators
