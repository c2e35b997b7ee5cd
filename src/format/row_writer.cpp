#include "format/row_writer.h"

#include <algorithm>

#include "data/time_text.h"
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
        at += prefixes_[c].copy(at, std::string::npos);
        const Value value = columns[c][row];
        at = value.is(Type::Time) ? put_time_of(c, at, value) : put_json(at, value);
      }
      size = std::copy_n("}\n", 2, at) - out.data();
    }
    out.resize(size);
  }

 private:
  static constexpr std::size_t kRoomAhead = 4096;
  struct SpeltTime {
    Timestamp time = 0;
    std::size_t size = 0;
    char text[kMaxTimeBytes + 2] = {};
  };

  // A window's bounds are the same for all of its keys.
  char* put_time_of(std::size_t column, char* at, Value time) {
    SpeltTime& last = last_times_[column % std::size(last_times_)];
    if (last.size == 0 || last.time != time.as_int()) {
      last.time = time.as_int();
      last.size = put_json(last.text, time) - last.text;
    }
    std::memcpy(at, last.text, sizeof last.text);
    return at + last.size;
  }

  SpeltTime last_times_[2];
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
