#include "data/encoding.h"
#include "format/csv_layout.h"
#include "format/csv_record.h"
#include "format/scan.h"

namespace weir::format {
namespace {

class CsvDecoder final : public RecordDecoder {
 public:
  CsvDecoder(CsvLayout layout, const std::vector<Field>& fields)
      : layout_(std::move(layout)),
        point_(layout_.decimal == Decimal::Comma || layout_.decimal == Decimal::LikelyComma ? ',' : '.'),
        field_of_cell_(layout_.width, kUnread) {
    const bool null_is_number =
        layout_.null_text && read_cell(*layout_.null_text, Decimal::Either)->is_number();
    plain_ = layout_.width > 0 && point_ != layout_.delimiter && !null_is_number;
    for (std::uint32_t i = 0; i < fields.size(); ++i) plan_field(i, fields[i]);
    for (const std::string& name : layout_.names) members_.push_back({name, Value()});
  }

  std::uint32_t decode(std::string_view text, Rows& rows) override {
    const bool plain = plain_ && is_utf8(text);
    std::uint32_t line = 0;
    for (const char* at = text.begin(); at < text.end();) {
      if (const char* next =
              plain && !rows.wants_names() ? read_plain_line(at, rows.columns(), rows.open()) : nullptr) {
        rows.commit(line++);
        at = next;
      } else {
        const CsvRecord record = read_record(line, {at, text.end()}, rows);
        line += record.lines;
        at += record.size;
      }
    }
    return line;
  }

 private:
  static constexpr std::uint32_t kUnread = UINT32_MAX;

  void plan_field(std::uint32_t index, const Field& field) {
    const std::optional<std::size_t> column = find_column(layout_.names, field);
    plain_ = plain_ && field.kind == Field::Kind::Named && field.path.size() == 1;
    reads_all_ = reads_all_ || field.kind == Field::Kind::All;
    if (!column) return absent_.push_back(index);
    std::uint32_t& reader = field_of_cell_[*column + (layout_.labelled ? 1 : 0)];
    plain_ = plain_ && reader == kUnread;
    reader = index;
    if (field.path.size() > 1) nested_.push_back(*column);
  }

  std::optional<Value> value_of(std::string_view cell) const {
    return layout_.null_text == cell ? Value() : read_cell(cell, layout_.decimal);
  }

  // These read padded text, and give null to leave the line to read_record.
  const char* read_plain_line(const char* start, Value* const* columns, std::size_t row) const {
    const char delimiter = layout_.delimiter;
    const char* at = start;
    const std::uint32_t* last = &field_of_cell_.back();
    bool filled = false;
    for (const std::uint32_t* field = field_of_cell_.data();; ++field, ++at) {
      const char* end = *field == kUnread ? nullptr : scan_number(at, point_, columns[*field][row]);
      if (end != nullptr && (*end == delimiter || *end == '\n' || (*end == '\r' && *++end == '\n'))) {
        filled = true;
      } else {
        end = read_plain_text(at, *field == kUnread ? nullptr : &columns[*field][row], filled);
        if (end == nullptr) return nullptr;
      }
      at = end;
      if (field == last || *at != delimiter) {
        if (field != last || *at != '\n' || !filled) return nullptr;
        break;
      }
    }
    for (const std::uint32_t field : absent_) columns[field][row] = Value::missing();
    return at + 1;
  }

  [[gnu::always_inline]] const char* read_plain_text(const char* at, Value* out, bool& filled) const {
    const bool quoted = *at == '"';
    if ((*at == ' ' || *at == '\t') && *at != layout_.delimiter) return nullptr;
    const char* end = quoted ? find_in_line(++at, '"') : find_in_line(at, layout_.delimiter);
    std::string_view cell(at, end);
    if (quoted) {
      if (*end++ != '"') return nullptr;
      if (*end == '\r' && end[1] == '\n') ++end;
    } else if (!cell.empty() && static_cast<unsigned char>(cell.back()) <= ' ') {
      if (cell.back() != '\r') return nullptr;
      cell.remove_suffix(1);
      if (!cell.empty() && static_cast<unsigned char>(cell.back()) <= ' ') return nullptr;
    }
    if (cell.starts_with('\r')) return nullptr;
    filled = filled || !cell.empty();
    if (out == nullptr) return end;
    // Nearly every name: it starts with a letter, and not that of NaN or Inf.
    if (const char c = static_cast<char>(*at | 0x20);
        c >= 'a' && c <= 'z' && c != 'n' && c != 'i' && !cell.empty() && !layout_.null_text) {
      *out = Value::text(cell);
      return end;
    }
    const std::optional<Value> value = value_of(cell);
    if (value) *out = *value;
    return value ? end : nullptr;
  }

  CsvRecord read_record(std::uint32_t line, std::string_view text, Rows& rows) {
    const CsvRecord record = split_csv_record(text, layout_.delimiter, rows.arena(), cells_);
    text = text.substr(0, record.size);
    while (text.ends_with('\n') || text.ends_with('\r')) text.remove_suffix(1);
    if (record.has_cells() && filled_width(cells_) == 0) return record;
    const std::string problem =
        record.has_cells()
            ? read_cells(text, rows.arena())
            : "a quote is not closed, or text follows it; a quote inside quotes is written \"\"";
    if (problem.empty()) {
      rows.add(line, members_, Value::text(text));
    } else {
      rows.reject(line, problem, text);
    }
    return record;
  }

  // Fills members_ from cells_, or says why not.
  std::string read_cells(std::string_view text, Arena& arena) {
    if (!is_utf8(text)) return std::string(kNotUtf8);
    if (cells_.size() < layout_.width || filled_width(cells_) > layout_.width) {
      return fmt::format("{} {} where {} were expected", cells_.size(), cells_.size() == 1 ? "cell" : "cells",
                         layout_.width);
    }
    const std::size_t first = layout_.labelled ? 1 : 0;
    for (std::size_t i = first; i < layout_.width; ++i) {
      if (!reads_all_ && field_of_cell_[i] == kUnread) continue;
      const std::optional<Value> value = value_of(cells_[i]);
      if (!value) {
        return fmt::format(
            "the point in '{}' may mark thousands, as other cells have decimal commas: if so, add decimal => "
            "','",
            cells_[i]);
      }
      members_[i - first].value = *value;
    }
    for (const std::size_t column : nested_) {
      Value& value = members_[column].value;
      const Value parsed = value.is(Type::Text) ? parse_json(value.as_text(), arena).value_or(value) : value;
      if (parsed.is(Type::Json)) value = parsed;
    }
    return {};
  }

  CsvLayout layout_;
  char point_;
  bool plain_ = false;  // Every field is a cell of its own, so read_plain_line can be used.
  bool reads_all_ = false;
  std::vector<std::uint32_t> field_of_cell_;
  std::vector<std::uint32_t> absent_;
  std::vector<std::size_t> nested_;  // Columns that the query steps into, so that they may hold JSON.
  std::vector<std::string_view> cells_;
  std::vector<JsonMember> members_;
};

}  // namespace

std::unique_ptr<RecordDecoder> make_csv_decoder(CsvLayout layout, const std::vector<Field>& fields) {
  return std::make_unique<CsvDecoder>(std::move(layout), fields);
}

}  // namespace weir::format
