#include "operators/join/stream_join.h"

namespace weir::operators {
namespace {

class AsofJoin final : public KeyedBy<StoredRow, StreamJoinBase> {
 public:
  explicit AsofJoin(StreamJoin join) : KeyedBy(std::move(join)) {}
  std::string describe(const ColumnNames& names) const override { return "asof " + describe_join(names); }

 private:
  bool has_timers() const override { return false; }

  void process(const Batch& batch, Timestamp watermark, Turn& turn) override {
    Emitter out(*this, outputs_, turn);
    const std::string_view* keys = batch.rows > 0 ? keys_of(batch, turn) : nullptr;
    for (std::size_t row = 0; row < batch.rows; ++row) {
      if (!is_left(batch, row)) {
        states_[use(keys[row])].assign(batch, row, right_columns_);
        continue;
      }
      const Timestamp time = batch.columns[join_.time][row].as_int();
      left_.assign(batch, row, left_columns_);
      const bool known = table_.find(keys[row]) != kNoSlot;
      if (!known || !try_pair(left_, states_[use(keys[row])], time, out)) send_unmatched(left_, time, out);
    }
    out.send(watermark);
  }

  Slot use(std::string_view key) {
    const Slot slot = acquire(key);
    table_.touch(slot);
    return slot;
  }

  void save_key(Slot slot, ByteWriter& out) const override { states_[slot].save(out); }
  void load_key(Slot slot, ByteReader& in) override { states_[slot] = StoredRow(in, right_columns_.size()); }

  StoredRow left_;
};

}  // namespace

OperatorPtr make_asof_join(StreamJoin join) { return std::make_unique<AsofJoin>(std::move(join)); }

}  // namespace weir::operators
