#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "data/arena.h"

namespace weir::format {

struct OutputColumn {
  std::string name;
  // From `*`: the value is a Json object whose members are the columns. Members named like another output
  // column, or in `except`, are left out.
  bool spread = false;
  std::vector<std::string> except;
};

enum class RowStyle { JsonLines, Csv, Table };

// Writes rows as text. `columns[c][row]` is the value of output column c.
class RowWriter {
 public:
  virtual ~RowWriter() = default;
  // Appends rows [begin, end), each with its newline. A table may hold rows back to size its columns.
  virtual void write(std::span<const Value* const> columns, std::size_t begin, std::size_t end, Arena& arena,
                     std::string& out) = 0;
  // Appends what was held back. More rows may follow.
  virtual void flush(std::string&) {}
  // CSV's first line, which write() leaves to the caller. With a spread column it is empty until the first
  // row.
  virtual std::string header() const { return {}; }
};
std::unique_ptr<RowWriter> make_row_writer(RowStyle style, std::vector<OutputColumn> columns);

}  // namespace weir::format
