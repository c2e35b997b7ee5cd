#pragma once

#include <map>
#include <optional>
#include <set>

#include "operators/core/keyed_operator.h"
#include "operators/core/stored_row.h"

namespace weir::operators {

// The end of a plan that keeps the latest row per key, or every row if it has no keys, for other plans to
// read.
class Table final : public KeyedOperator {
 public:
  explicit Table(Keying keying) : KeyedOperator(std::move(keying)) {}
  // Returns its index in each row. The planner may add more until the plan is pruned.
  std::size_t add_value(ExprPtr value);
  // Has it remember, from that column, which topic each row came on.
  void follow_topics(ColumnId topic) { topic_ = topic; }
  bool follows_topics() const { return topic_.has_value(); }
  void erase_rows_from(std::string_view topic);

  void prune(ColumnList& columns, const ColumnNames& names) override;
  std::string describe(const ColumnNames& names) const override;
  void finish(const Ending&, Turn&) override {}

  std::size_t key_width() const { return keying_.keys.size(); }
  bool holds(Slot slot) const { return table_.holds(slot); }
  std::string_view key_of(Slot slot) const { return table_.key(slot); }
  const StoredRow& row(Slot slot) const { return entries_[slot].row; }

  // Visits, oldest first, each slot that was written or emptied after version `seen`, and brings `seen` up to
  // date.
  template <typename Visit>
  void for_each_change(std::uint64_t& seen, Visit visit) const {
    if (seen == version_) return;
    for (auto change = changes_.upper_bound(seen); change != changes_.end(); ++change) visit(change->second);
    seen = version_;
  }
  // In place of its own. The other has the same values.
  void take_rows_of(Table& other);

 private:
  using Topics = std::map<std::string, std::set<Slot>, std::less<>>;
  struct Entry {
    StoredRow row;
    std::uint64_t version = 0;
    Topics::value_type* topic = nullptr;
  };
  void process(const Batch& batch, Timestamp watermark, Turn& turn) override;
  void mark_changed(Slot slot);
  void set_topic(Slot slot, std::string_view topic);
  void save_shared(ByteWriter& out) const override;
  void load_shared(ByteReader& in) override;
  void reset_key(Slot slot) override;
  void save_key(Slot slot, ByteWriter& out) const override;
  void load_key(Slot slot, ByteReader& in) override;

  Exprs values_;
  std::vector<Entry> entries_;
  std::map<std::uint64_t, Slot> changes_;
  std::uint64_t version_ = 0;
  std::optional<ColumnId> topic_;
  Topics topics_;
  bool loads_topics_ = false;
};

}  // namespace weir::operators
