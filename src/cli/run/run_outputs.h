#pragma once

#include <unistd.h>

#include <map>
#include <set>

#include "base/file.h"
#include "cli/row_printer.h"
#include "dataflow/flow.h"

namespace weir::cli {

// With no server: SELECTs print their rows, file() sinks are written afresh, and other sinks print what they
// would send.
class RunOutputs final : public dataflow::Outputs {
 public:
  explicit RunOutputs(format::RowStyle style)
      : style_(style), sent_(style, {{"rule"}, {"target"}, {"row"}}) {}

  void on_rows(const dataflow::Flow& flow, std::span<const Value* const> columns, std::size_t rows,
               Arena& arena) override;
  void on_output(const dataflow::Output& output) override;
  void on_rejected(const dataflow::Flow&, const dataflow::Rejection&) override {}

  // Whether rows have begun to go where a progress bar would be.
  bool prints_to_terminal() const { return current_ && to_terminal_; }
  const Result<void>& outcome() const { return outcome_; }
  Result<void> flush();
  Result<void> finish(const dataflow::Flow& query);

 private:
  RowPrinter& printer_of(const dataflow::Flow& query);
  void switch_to(RowPrinter& printer);
  Result<void> write_files();

  format::RowStyle style_;
  RowPrinter sent_;
  std::map<const dataflow::Flow*, RowPrinter> printers_;
  RowPrinter* current_ = nullptr;
  Arena arena_;
  bool to_terminal_ = isatty(STDOUT_FILENO) != 0;

  std::map<std::string, std::string, std::less<>> unwritten_;  // By path.
  std::set<std::string, std::less<>> begun_;
  std::size_t unwritten_bytes_ = 0;
  Result<void> outcome_;
};

}  // namespace weir::cli
