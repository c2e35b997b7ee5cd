#include <unordered_map>
#include <utility>

#include "base/log.h"
#include "data/convert.h"
#include "data/encoding.h"
#include "format/row_members.h"

namespace weir::format {
namespace {

bool would_be_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  return first != text.npos && std::string_view("=+-@\t\r\n").find(text[first]) != text.npos &&
         !parse_number(text).is_number();
}

void append_csv_text(std::string& out, std::string_view text) {
  const bool formula = would_be_formula(text);
  // Semicolons and tabs are quoted too, since a spreadsheet may split there.
  const bool quoted = formula || text.empty() || text.front() == ' ' || text.back() == ' ' ||
                      text.find_first_of(",\";\t\r\n") != text.npos;
  if (!quoted) return void(out += text);
  out += formula ? "\"'" : "\"";
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  out += '"';
}

void append_csv_cell(std::string& out, Value value) {
  if (!value.points()) return append_bare(out, value);
  if (!value.is(Type::Bytes)) return append_csv_text(out, value.as_text());
  std::string base64;
  append_base64(base64, value.as_text());
  append_csv_text(out, base64);
}

class CsvWriter final : public RowWriter {
 public:
  explicit CsvWriter(std::vector<OutputColumn> columns) : members_(std::move(columns)) {
    if (!members_.is_fixed()) return;
    for (const OutputColumn& column : members_.columns()) names_.push_back(column.name);
  }

  void write(Columns columns, std::size_t begin, std::size_t end, Arena& arena, std::string& out) override {
    for (std::size_t row = begin; row < end; ++row) {
      if (!members_.is_fixed()) place(members_.of(columns, row, arena));
      for (std::size_t c = 0; c < names_.size(); ++c) {
        if (c > 0) out += ',';
        append_csv_cell(out, members_.is_fixed() ? columns[c][row] : cells_[c]);
      }
      out += '\n';
    }
  }

  std::string header() const override {
    std::string line;
    for (const std::string& name : names_) append_csv_text(line += line.empty() ? "" : ",", name);
    return line.empty() ? line : line + '\n';
  }

 private:
  // The first row decides the columns.
  void place(std::span<const JsonMember> members) {
    if (names_.empty()) {
      for (const JsonMember& member : members) names_.emplace_back(member.name);
      for (std::size_t i = 0; i < names_.size(); ++i) positions_.emplace(names_[i], i);
    }
    cells_.assign(names_.size(), Value());
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (i < names_.size() && names_[i] == members[i].name) {
        cells_[i] = members[i].value;
      } else if (const auto position = positions_.find(members[i].name); position != positions_.end()) {
        cells_[position->second] = members[i].value;
      } else if (!std::exchange(warned_, true)) {
        log::warning(
            "the CSV has no column for '{}', which its first row lacked: select it by name, or write JSON "
            "lines",
            excerpt(members[i].name));
      }
    }
  }

  RowMembers members_;
  std::vector<std::string> names_;
  std::unordered_map<std::string_view, std::size_t> positions_;
  std::vector<Value> cells_;
  bool warned_ = false;
};

}  // namespace

std::unique_ptr<RowWriter> make_csv_writer(std::vector<OutputColumn> columns) {
  return std::make_unique<CsvWriter>(std::move(columns));
}

}  // namespace weir::format
