#include "operators/relational/relational.h"

namespace weir::operators {
namespace {

class Filter final : public Operator {
 public:
  explicit Filter(ExprPtr condition) : condition_(std::move(condition)) {}

  void prune(ColumnList& columns, const ColumnNames&) override {
    carried_ = columns;
    need(columns, condition_);
  }
  std::string describe(const ColumnNames& names) const override { return "filter " + names.sql(condition_); }

 private:
  void process(const Batch& batch, Timestamp watermark, Turn& turn) override {
    if (batch.rows == 0) return emit(batch, watermark, turn);
    auto* rows = turn.arena.allocate<std::uint32_t>(batch.rows);
    const std::size_t count = expr::select(*condition_, batch, context(turn), rows);
    emit(count == batch.rows ? batch : gather(batch, carried_, rows, count, turn.width, turn.arena),
         watermark, turn);
  }

  ExprPtr condition_;
  ColumnList carried_;
};

}  // namespace

OperatorPtr make_filter(ExprPtr condition) { return std::make_unique<Filter>(std::move(condition)); }

}  // namespace weir::operators
