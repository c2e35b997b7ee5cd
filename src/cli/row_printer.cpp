#include "cli/row_printer.h"

#include <unistd.h>

#include "base/file.h"

namespace weir::cli {
namespace {
constexpr std::size_t kWriteBytes = std::size_t{64} << 10;
}

RowPrinter::RowPrinter(format::RowStyle style, std::vector<format::OutputColumn> columns)
    : writer_(format::make_row_writer(style, std::move(columns))) {}

void RowPrinter::add(std::span<const Value* const> columns, std::size_t rows, Arena& arena) {
  writer_->write(columns, 0, rows, arena, text_);
  if (text_.size() >= kWriteBytes) write();
}

void RowPrinter::add_object(std::string_view json) {
  const Value row = Value::json(json);
  const Value* column = &row;
  add({&column, 1}, 1, arena_);
  arena_.reset();
}

void RowPrinter::write() {
  if (!std::exchange(has_header_, true)) text_.insert(0, writer_->header());
  if (written_ && !write_all(STDOUT_FILENO, text_)) written_ = fail_on_file("write to", "standard output");
  text_.clear();
}

Result<void> RowPrinter::flush() {
  writer_->flush(text_);
  if (!text_.empty()) write();
  return written_;
}

Result<void> RowPrinter::finish() {
  writer_->flush(text_);
  write();
  return written_;
}

}  // namespace weir::cli
