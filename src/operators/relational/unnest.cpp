#include "data/json.h"
#include "operators/relational/table_functions.h"

namespace weir::operators {
namespace {

constexpr std::int64_t kMaxSpread = 10'000'000;

class Unnest final : public Operator {
 public:
  explicit Unnest(TableCall call) : call_(std::move(call)) {}

  void prune(ColumnList& columns, const ColumnNames&) override {
    std::erase(columns, call_.result);
    std::erase(columns, call_.spread);
    carried_ = columns;
    need(columns, call_.arguments.front());
    if (call_.spread_before) need(columns, *call_.spread_before);
  }
  std::string describe(const ColumnNames& names) const override {
    return "unnest " + names.sql(call_.arguments.front());
  }
  std::string limit_message() const override {
    return fmt::format("one record unnests to at most {} rows", kMaxSpread);
  }

 private:
  // Rows on their way out. They point at their parents' text rather than copy it for each element.
  struct Slice {
    std::uint32_t* parents;
    Value* elements;
    Value* spreads;
    std::size_t rows = 0;
  };

  void process(const Batch& batch, Timestamp watermark, Turn& turn) override {
    if (batch.rows == 0) return emit(batch, watermark, turn);
    const Value* arrays = expr::evaluate(*call_.arguments.front(), batch, context(turn));
    Slice slice{turn.arena.allocate<std::uint32_t>(kBatchRows), turn.arena.allocate<Value>(kBatchRows),
                turn.arena.allocate<Value>(kBatchRows)};
    std::vector<JsonMember> members;
    for (std::uint32_t row = 0; row < batch.rows; ++row) {
      list_elements(arrays[row], members, turn.arena);
      const std::int64_t before = call_.spread_before ? batch.columns[*call_.spread_before][row].as_int() : 1;
      const std::int64_t spread = before * static_cast<std::int64_t>(members.size());
      if (spread > kMaxSpread) {
        ++counters_.dropped;
        continue;
      }
      for (const JsonMember& member : members) {
        slice.parents[slice.rows] = row;
        slice.elements[slice.rows] = member.value;
        slice.spreads[slice.rows] = Value::integer(spread);
        if (++slice.rows == kBatchRows) send(batch, slice, kLongAgo, turn);
      }
    }
    send(batch, slice, watermark, turn);
  }

  void list_elements(Value array, std::vector<JsonMember>& members, Arena& arena) {
    members.clear();
    if (is_array(array)) {
      append_members(members, array, arena);
    } else if (!array.is_null()) {
      ++counters_.unusable;
    }
    if (members.empty() && call_.keep_empty) members.emplace_back();
  }

  void send(const Batch& parents, Slice& slice, Timestamp watermark, Turn& turn) {
    const Arena::Mark mark = turn.arena.mark();
    const Batch out = gather(parents, carried_, slice.parents, slice.rows, turn.width, turn.arena);
    out.columns[call_.result] = slice.elements;
    out.columns[call_.spread] = slice.spreads;
    emit(out, watermark, turn);
    turn.arena.rewind(mark);
    slice.rows = 0;
  }

  TableCall call_;
  ColumnList carried_;
};

}  // namespace

OperatorPtr make_unnest(TableCall call) { return std::make_unique<Unnest>(std::move(call)); }

}  // namespace weir::operators
