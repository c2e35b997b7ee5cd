#include "format/row_writer.h"

#include <algorithm>

#include "format/row_members.h"

namespace weir::format {
namespace {

// For rows whose columns are known beforehand.
class FixedJsonWriter final : public RowWriter {
 public:
  explicit FixedJsonWriter(const std::vector<OutputColumn>& columns) {
    for (const OutputColumn& column : columns) {
      std::string prefix = prefixes_.empty() ? "{" : ",";
      append_json_string(prefix, column.name);
      prefixes_.push_back(prefix + ':');
      fixed_bytes_ += prefixes_.back().size();
    }
  }

  void write(Columns columns, std::size_t begin, std::size_t end, Arena&, std::string& out) override {
    std::size_t size = out.size();
    for (std::size_t row = begin; row < end; ++row) {
      std::size_t most = fixed_bytes_;
      for (std::size_t c = 0; c < prefixes_.size(); ++c) most += most_json_bytes(columns[c][row]);
      if (out.size() < size + most) out.resize(size + most + (row + 1 < end ? kRoomAhead : 0));
      char* at = out.data() + size;
      for (std::size_t c = 0; c < prefixes_.size(); ++c) {
        at = put_json(at + prefixes_[c].copy(at, std::string::npos), columns[c][row]);
      }
      size = std::copy_n("}\n", 2, at) - out.data();
    }
    out.resize(size);
  }

 private:
  static constexpr std::size_t kRoomAhead = 4096;
  std::vector<std::string> prefixes_;
  std::size_t fixed_bytes_ = 2;
};

class SpreadJsonWriter final : public RowWriter {
 public:
  explicit SpreadJsonWriter(std::vector<OutputColumn> columns) : members_(std::move(columns)) {}

  void write(Columns columns, std::size_t begin, std::size_t end, Arena& arena, std::string& out) override {
    for (std::size_t row = begin; row < end; ++row) {
      append_json_object(out, members_.of(columns, row, arena));
      out += '\n';
    }
  }

 private:
  RowMembers members_;
};

}  // namespace

std::unique_ptr<RowWriter> make_row_writer(RowStyle style, std::vector<OutputColumn> columns) {
  if (style == RowStyle::Csv) return make_csv_writer(std::move(columns));
  if (style == RowStyle::Table) return make_table_writer(std::move(columns));
  if (columns.empty() || std::ranges::any_of(columns, &OutputColumn::spread)) {
    return std::make_unique<SpreadJsonWriter>(std::move(columns));
  }
  return std::make_unique<FixedJsonWriter>(columns);
}

}  // namespace weir::format
