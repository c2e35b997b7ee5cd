#include "format/row_writer.h"

#include "format/row_members.h"

namespace weir::format {
namespace {

class JsonLinesWriter final : public RowWriter {
 public:
  explicit JsonLinesWriter(std::vector<OutputColumn> columns) : members_(std::move(columns)) {
    for (const OutputColumn& column : members_.columns()) {
      std::string prefix = prefixes_.empty() ? "{" : ",";
      append_json_string(prefix, column.name);
      prefixes_.push_back(prefix + ':');
    }
  }

  void write(Columns columns, std::size_t begin, std::size_t end, Arena& arena, std::string& out) override {
    for (std::size_t row = begin; row < end; ++row) {
      if (members_.is_fixed() && !prefixes_.empty()) {
        for (std::size_t c = 0; c < prefixes_.size(); ++c) append_json(out += prefixes_[c], columns[c][row]);
      } else {
        out += '{';
        for (const JsonMember& member : members_.of(columns, row, arena)) {
          if (out.back() != '{') out += ',';
          append_json_string(out, member.name);
          append_json(out += ':', member.value);
        }
      }
      out += "}\n";
    }
  }

 private:
  RowMembers members_;
  std::vector<std::string> prefixes_;
};

}  // namespace

std::unique_ptr<RowWriter> make_row_writer(RowStyle style, std::vector<OutputColumn> columns) {
  if (style == RowStyle::Csv) return make_csv_writer(std::move(columns));
  if (style == RowStyle::Table) return make_table_writer(std::move(columns));
  return std::make_unique<JsonLinesWriter>(std::move(columns));
}

}  // namespace weir::format
