#include "format/row_writer.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/log.h"
#include "base/text.h"
#include "data/convert.h"
#include "data/encoding.h"
#include "data/json.h"
#include "data/time_text.h"

namespace weir::format {
namespace {

using Columns = std::span<const Value* const>;

// Lists a row's columns by name, with those that `*` stands for spread out.
class RowMembers {
 public:
  explicit RowMembers(std::vector<OutputColumn> columns)
      : columns_(std::move(columns)), spreads_(std::ranges::count(columns_, true, &OutputColumn::spread)) {}

  const std::vector<OutputColumn>& columns() const { return columns_; }
  bool is_fixed() const { return spreads_ == 0; }

  std::span<const JsonMember> of(Columns values, std::size_t row, Arena& arena) {
    members_.clear();
    for (std::size_t c = 0; c < columns_.size(); ++c) {
      if (columns_[c].spread) {
        spread(columns_[c], values[c][row], arena);
      } else {
        members_.push_back({columns_[c].name, values[c][row]});
      }
    }
    return members_;
  }

 private:
  void spread(const OutputColumn& column, Value object, Arena& arena) {
    const auto first = std::ssize(members_);
    std::unordered_set<std::string_view> earlier;
    if (spreads_ > 1) {
      for (const JsonMember& member : members_) earlier.insert(member.name);
    }
    if (is_object(object)) append_members(members_, object, arena);
    const auto left_out = [&](const JsonMember& member) {
      const auto same = [&](const std::string& name) { return equals_ignoring_case(name, member.name); };
      const auto taken = [&](const OutputColumn& other) {
        return !other.spread && other.name == member.name;
      };
      return std::ranges::any_of(column.except, same) || std::ranges::any_of(columns_, taken) ||
             earlier.contains(member.name);
    };
    members_.erase(std::remove_if(members_.begin() + first, members_.end(), left_out), members_.end());
  }

  std::vector<OutputColumn> columns_;
  std::ptrdiff_t spreads_;
  std::vector<JsonMember> members_;
};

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

// As JSON spells it, but without quotes, and nothing for NULL.
void append_bare(std::string& out, Value value) {
  switch (value.type()) {
    case Type::Null: break;
    case Type::Time: append_time(out, value.as_int()); break;
    case Type::Bytes: append_base64(out, value.as_text()); break;
    case Type::Text: out += value.as_text(); break;
    default: append_json(out, value);
  }
}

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

std::unique_ptr<RowWriter> make_row_writer(RowStyle style, std::vector<OutputColumn> columns) {
  if (style == RowStyle::Csv) return std::make_unique<CsvWriter>(std::move(columns));
  if (style == RowStyle::Table) return std::make_unique<TableWriter>(std::move(columns));
  return std::make_unique<JsonLinesWriter>(std::move(columns));
}

}  // namespace weir::format
