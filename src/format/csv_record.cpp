#include "format/csv_record.h"

#include <algorithm>

namespace weir::format {
namespace {

using State = CsvRecord::State;

bool is_blank(char c, char delimiter) { return (c == ' ' || c == '\t' || c == '\r') && c != delimiter; }

const char* skip_blanks(const char* at, const char* end, char delimiter) {
  while (at < end && is_blank(*at, delimiter)) ++at;
  return at;
}

// Stops early if the record comes to span too many lines.
const char* find_closing_quote(const char* at, const char* end, std::uint32_t& lines, bool& doubled) {
  for (; at < end; ++at) {
    if (*at == '\n' && ++lines > kMaxLinesPerCsvRecord) break;
    if (*at != '"') continue;
    if (at + 1 == end || at[1] != '"') break;
    doubled = true;
    ++at;
  }
  return at;
}

// Calls on_cell(text, whether it has doubled quotes) for each cell.
template <typename OnCell>
CsvRecord walk_record(std::string_view text, char delimiter, OnCell on_cell) {
  const auto first_line_alone = [&](State state) {
    return CsvRecord{state, std::min(text.find('\n'), text.size() - 1) + 1, 1};
  };
  const char* end = text.end();
  std::uint32_t lines = 1;
  for (const char* at = text.begin();; ++at) {
    const char* start = at = skip_blanks(at, end, delimiter);
    if (at < end && *at == '"') {
      bool doubled = false;
      const char* close = find_closing_quote(at + 1, end, lines, doubled);
      if (close == end) return first_line_alone(State::Unclosed);
      at = skip_blanks(close + 1, end, delimiter);
      if (*close != '"' || (at < end && *at != delimiter && *at != '\n'))
        return first_line_alone(State::BadQuote);
      on_cell(std::string_view(start + 1, close), doubled);
    } else {
      while (at < end && *at != delimiter && *at != '\n') ++at;
      const char* last = at;
      while (last > start && is_blank(last[-1], delimiter)) --last;
      on_cell(std::string_view(start, last), false);
    }
    if (at == end) return {State::Unended, text.size(), lines};
    if (*at == '\n') return {State::Whole, static_cast<std::size_t>(at + 1 - text.begin()), lines};
  }
}

std::string_view undouble_quotes(std::string_view cell, Arena& arena) {
  char* start = arena.allocate<char>(cell.size());
  char* to = start;
  for (std::size_t i = 0; i < cell.size(); i += cell[i] == '"' ? 2 : 1) *to++ = cell[i];
  return {start, to};
}

}  // namespace

CsvRecord split_csv_record(std::string_view text, char delimiter, Arena& arena,
                           std::vector<std::string_view>& cells) {
  cells.clear();
  return walk_record(text, delimiter, [&](std::string_view cell, bool doubled) {
    if (cells.size() <= kMaxCsvColumns) cells.push_back(doubled ? undouble_quotes(cell, arena) : cell);
  });
}

std::size_t whole_csv_records(std::string_view text, char delimiter) {
  text = text.substr(0, text.rfind('\n') + 1);
  for (std::size_t whole = 0;;) {
    const std::size_t quote = text.find('"', whole);
    if (quote == std::string_view::npos) return text.size();
    whole = text.rfind('\n', quote) + 1;
    const CsvRecord record = walk_record(text.substr(whole), delimiter, [](std::string_view, bool) {});
    if (record.state == State::Unclosed) return whole;
    whole += record.size;
  }
}

std::size_t filled_width(const std::vector<std::string_view>& cells) {
  std::size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

}  // namespace weir::format
