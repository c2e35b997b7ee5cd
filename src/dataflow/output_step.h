#pragma once

#include "dataflow/outputs.h"
#include "plan/plan.h"

namespace weir::dataflow {

// The last step of a query or a rule: computes the selected columns, and writes each row for each sink.
class OutputStep final : public operators::Operator {
 public:
  OutputStep(const Flow& flow, const plan::Plan& plan, Outputs& outputs, bool with_json);

  void prune(operators::ColumnList&, const operators::ColumnNames&) override {}
  std::string describe(const operators::ColumnNames&) const override { return "output"; }
  std::string limit_message() const override {
    return "a filled-in topic must be valid, and at most 65,535 bytes";
  }

 private:
  struct Written {
    std::unique_ptr<format::RowWriter> writer;
    std::string text;
    // Without its newline.
    std::string_view row(std::span<const Value* const> columns, std::size_t index, Arena& arena);
  };
  void process(const Batch& batch, Timestamp, operators::Turn& turn) override;
  void send(std::size_t sink, const Batch& batch, std::span<const Value* const> columns,
            operators::Turn& turn);

  const Flow& flow_;
  const plan::Plan& plan_;
  Outputs& outputs_;
  bool with_json_;
  Written json_, csv_;
  std::string target_;
};

}  // namespace weir::dataflow
