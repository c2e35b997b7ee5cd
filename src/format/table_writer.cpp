#include <algorithm>
#include <utility>

#include "data/encoding.h"
#include "format/row_members.h"

namespace weir::format {
namespace {

class TableWriter final : public RowWriter {
 public:
  explicit TableWriter(std::vector<OutputColumn> columns) : members_(std::move(columns)) {}

  void write(Columns columns, std::size_t begin, std::size_t end, Arena& arena, std::string& out) override {
    for (std::size_t row = begin; row < end; ++row) {
      hold(members_.of(columns, row, arena));
      if (held_.size() == kHeldRows) flush(out);
    }
  }

  void flush(std::string& out) override {
    if (held_.empty()) return;
    if (std::exchange(headed_, columns_.size()) != columns_.size()) {
      append_line(out, [&](std::size_t c) { return columns_[c].title; });
      append_line(out, [&](std::size_t c) { return std::string(columns_[c].width, '-'); });
    }
    for (const auto& cells : held_)
      append_line(out, [&](std::size_t c) { return c < cells.size() ? cells[c] : ""; });
    held_.clear();
  }

 private:
  static constexpr std::size_t kHeldRows = 200;
  static constexpr std::size_t kMostColumns = 256;
  static constexpr std::size_t kWidestPadded = 60;

  struct Column {
    std::string name, title;
    std::size_t width = 0;
    bool numeric = false;
  };

  static std::size_t width_of(std::string_view text) {
    return std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
  }

  std::size_t position_of(std::string_view name, std::size_t likely) {
    if (likely < columns_.size() && columns_[likely].name == name) return likely;
    const auto found =
        members_.is_fixed() ? columns_.end() : std::ranges::find(columns_, name, &Column::name);
    if (found != columns_.end() || columns_.size() == kMostColumns) return found - columns_.begin();
    const std::string title = excerpt(name, kWidestPadded);
    columns_.push_back({std::string(name), title, width_of(title)});
    return columns_.size() - 1;
  }

  void hold(std::span<const JsonMember> members) {
    std::vector<std::string>& cells = held_.emplace_back();
    for (std::size_t i = 0; i < members.size(); ++i) {
      const std::size_t c = position_of(members[i].name, i);
      if (c == kMostColumns) continue;
      const Value value = members[i].value;
      std::string text = value.is_null() ? "NULL" : "";
      append_bare(text, value);
      cells.resize(columns_.size());
      append_printable(cells[c], text);
      columns_[c].width = std::max(columns_[c].width, std::min(width_of(cells[c]), kWidestPadded));
      if (headed_ <= c && value.is_number()) columns_[c].numeric = true;
    }
  }

  template <typename CellAt>
  void append_line(std::string& out, CellAt cell_at) const {
    std::string line;
    for (std::size_t c = 0; c < columns_.size(); ++c) {
      const std::string cell = cell_at(c);
      const std::string padding(columns_[c].width - std::min(width_of(cell), columns_[c].width), ' ');
      line += (columns_[c].numeric ? padding + cell : cell + padding) + "  ";
    }
    out.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
  }

  RowMembers members_;
  std::vector<Column> columns_;
  std::size_t headed_ = 0;  // How many columns the last printed header had.
  std::vector<std::vector<std::string>> held_;
};

}  // namespace

std::unique_ptr<RowWriter> make_table_writer(std::vector<OutputColumn> columns) {
  return std::make_unique<TableWriter>(std::move(columns));
}

}  // namespace weir::format
