#pragma once

#include "base/result.h"
#include "format/row_writer.h"

namespace weir::cli {

// Buffers rows for standard output.
class RowPrinter {
 public:
  RowPrinter(format::RowStyle style, std::vector<format::OutputColumn> columns);
  // For rows that are JSON objects already.
  explicit RowPrinter(format::RowStyle style) : RowPrinter(style, {{"*", true, {}}}) {}

  void add(std::span<const Value* const> columns, std::size_t rows, Arena& arena);
  void add_object(std::string_view json);
  // Fails if anything so far could not be written.
  Result<void> flush();
  // Prints a CSV's header even if there was no row.
  Result<void> finish();

 private:
  void write();

  std::unique_ptr<format::RowWriter> writer_;
  std::string text_;
  Arena arena_;
  bool has_header_ = false;
  Result<void> written_;
};

}  // namespace weir::cli
