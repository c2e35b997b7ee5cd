#include "cli/simulate/matrix_file.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "base/text.h"
#include "data/encoding.h"
#include "format/byte_source.h"

namespace weir::cli {
namespace {

constexpr std::size_t kMaxBytes = std::size_t{1} << 30;
constexpr double kLargest = 1e9;
// What a cell may be besides a number. No round trip is negative.
constexpr float kEmpty = -1, kMissing = -2, kWord = -3;

struct Row {
  std::size_t line = 0;
  std::string_view text;
  std::vector<float> cells;
};

Result<std::string> read_text(const std::string& path) {
  const auto source = WEIR_TRY(format::ByteSource::open(path, ""));
  std::string text, room(1 << 16, '\0');
  while (const std::size_t size = WEIR_TRY(source->read(room))) {
    text.append(room, 0, size);
    if (text.size() > kMaxBytes) return fail("{} is larger than 1 GiB", path);
  }
  return text;
}

// Without blank lines, rows of empty cells, and comments.
std::vector<Row> lines_of(std::string_view text, std::size_t most) {
  std::vector<Row> rows;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const char newline = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  for (std::size_t number = 1; !text.empty() && rows.size() < most; ++number) {
    const std::string_view line = text.substr(0, text.find(newline));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    const std::size_t first = line.find_first_not_of(" \t\r,;|\"\x1a");
    if (first != std::string_view::npos && !trim(line).starts_with("# ")) rows.push_back({number, line});
  }
  return rows;
}

// A space stands for any run of blanks.
char separator_of(std::string_view line) {
  for (const char separator : {'\t', ';', '|'}) {
    if (trim(line).find(separator) != std::string_view::npos) return separator;
  }
  line = trim(line);
  const auto spaces = std::ranges::count(line, ' '), commas = std::ranges::count(line, ',');
  const bool decimal_commas = spaces + 1 >= commas && spaces > 0 && line.find_first_of(".\"") == line.npos &&
                              line.find(", ") == line.npos && line.find(" ,") == line.npos;
  return commas > 0 && !decimal_commas ? ',' : ' ';
}

template <typename Visit>
void for_each_cell(std::string_view line, char separator, Visit visit) {
  bool quoted = false;
  for (std::size_t start = 0, at = 0; at <= line.size(); ++at) {
    if (at < line.size() && line[at] == '"') quoted = !quoted;
    if (at < line.size() && (quoted || (line[at] != separator && !(separator == ' ' && line[at] == '\t'))))
      continue;
    std::string_view cell = trim(line.substr(start, at - start));
    start = at + 1;
    if (cell.empty() && separator == ' ') continue;
    if (cell.size() >= 2 && cell.front() == '"' && cell.back() == '"') cell = cell.substr(1, cell.size() - 2);
    visit(trim(cell));
  }
}

float value_of(std::string_view cell, char separator) {
  if (cell.empty()) return kEmpty;
  std::string pointed;
  if (separator != ',' && cell.find(',') != std::string_view::npos) {
    pointed = cell;
    std::ranges::replace(pointed, ',', '.');
    cell = pointed;
  }
  if (cell.starts_with('+')) cell.remove_prefix(1);
  double number = 0;
  if (const auto [end, error] = std::from_chars(cell.begin(), cell.end(), number);
      end == cell.end() && error == std::errc()) {
    if (!std::isfinite(number) || number == -1) return kMissing;
    return number >= 0 && number < kLargest ? static_cast<float>(number) : kWord;
  }
  for (const std::string_view word : {"-", "?", "*", "na", "n/a", "#n/a", "null", "none"}) {
    if (equals_ignoring_case(cell, word)) return kMissing;
  }
  return kWord;
}

// A line of the table's width that is mostly numbers is a row, even if a cell of it is bad.
bool is_heading(const Row& row, std::size_t width) {
  const auto words = std::ranges::count(row.cells, kWord);
  const auto filled = std::ssize(row.cells) - std::ranges::count(row.cells, kEmpty);
  return 2 * words >= filled || (words > 1 && row.cells[0] == kWord && row.cells.size() != width) ||
         (filled == 1 && row.cells.size() == 1);
}

// Whether these are 0, 1, 2... or 1, 2, 3..., as a program numbers rows and columns.
template <typename Cell>
bool counts_up(std::size_t count, Cell cell) {
  for (std::size_t i = 0; i < count; ++i) {
    if (cell(i) != (cell(0) == 0 ? 0 : 1) + static_cast<float>(i)) return false;
  }
  return count > 0;
}

bool is_numbered_header(std::span<const Row> rows) {
  if (rows.size() < 3) return false;
  const std::size_t nodes = rows.size() - 1;
  std::span<const float> names = rows[0].cells;
  if (names[0] < 0) names = names.subspan(1);
  while (!names.empty() && names.back() == kEmpty) names = names.first(names.size() - 1);
  if (names.size() != nodes || !counts_up(nodes, [&](std::size_t i) { return names[i]; })) return false;
  // What follows must start on the diagonal, perhaps after the first node's label.
  const std::vector<float>& next = rows[1].cells;
  return next.size() > nodes ? (next[0] == names[0] || next[0] <= 0) && next[1] <= 0 : next[0] <= 0;
}

Result<> check_even(std::span<const Row> rows, const std::string& path) {
  std::map<std::size_t, std::size_t> widths;
  for (const Row& row : rows) ++widths[row.cells.size()];
  const std::size_t usual = std::ranges::max_element(widths, {}, [&](const auto& entry) {
                              return std::pair(entry.second, entry.first == rows.size());
                            })->first;
  for (const Row& row : rows) {
    if (row.cells.size() != usual) {
      return fail("{}:{}: the matrix is ragged: line {} has {} values, where {} are expected", path, row.line,
                  row.line, row.cells.size(), usual);
    }
  }
  return {};
}

// The first column of round trips, and the one past the last: labels and empty margins are left out.
std::pair<std::size_t, std::size_t> columns_of(std::span<const Row> rows) {
  const auto all = [&](std::size_t column, float kind) {
    return std::ranges::all_of(rows, [&](const Row& row) { return row.cells[column] == kind; });
  };
  std::size_t first = 0, end = rows[0].cells.size();
  for (std::size_t column = 0; column + 1 < end && (all(column, kEmpty) || all(column, kWord)); ++column) {
    if (all(column, kWord)) first = column + 1;
  }
  // An empty column that the square needs is a node that nobody reached.
  while (end - first > rows.size() && all(end - 1, kEmpty)) --end;
  while (end - first > rows.size() && all(first, kEmpty)) ++first;
  if (end - first == rows.size() + 1 &&
      counts_up(rows.size(), [&](std::size_t i) { return rows[i].cells[first]; }))
    ++first;
  return {first, end};
}

Failure refuse_cell(const Row& row, std::size_t column, char separator, const std::string& path) {
  std::string_view found;
  std::size_t index = 0;
  for_each_cell(row.text, separator,
                [&](std::string_view cell) { found = index++ == column ? cell : found; });
  return fail("{}:{}: '{}' in column {} of line {} is not a round trip; write 0 for one that is missing",
              path, row.line, excerpt(found), column + 1, row.line);
}

}  // namespace

Result<MatrixFile> read_matrix(const std::string& path) {
  constexpr std::size_t kMostHeadings = 100;
  const std::string text = WEIR_TRY(read_text(path));
  std::vector<Row> lines = lines_of(text, kMaxMatrixNodes + kMostHeadings);
  if (lines.empty()) return fail("{} is empty", path);
  const char separator = separator_of(lines[(lines.size() * 2 - 1) / 3].text);
  for (Row& row : lines) {
    for_each_cell(row.text, separator, [&](std::string_view cell) {
      if (row.cells.size() < 2 * kMaxMatrixNodes) row.cells.push_back(value_of(cell, separator));
    });
  }
  while (!lines.empty() && lines.back().cells == std::vector{kWord}) lines.pop_back();
  const auto is_above_table = [&](const Row& row) { return is_heading(row, lines.back().cells.size()); };
  std::span<const Row> rows(std::ranges::find_if_not(lines, is_above_table), lines.end());
  if (is_numbered_header(rows)) rows = rows.subspan(1);
  if (rows.size() < 2) return fail("{} needs a row of round trips for each of at least 2 nodes", path);
  if (rows.size() > kMaxMatrixNodes) return fail("{} has more than {} nodes", path, kMaxMatrixNodes);
  WEIR_TRY(check_even(rows, path));

  const auto [first, end] = columns_of(rows);
  if (end - first != rows.size()) {
    const std::size_t line = rows[std::min(end - first, rows.size() - 1)].line;
    return fail("{}:{}: the matrix is not square: it has {} columns, and {} rows from line {} to line {}",
                path, line, end - first, rows.size(), rows.front().line, rows.back().line);
  }
  MatrixFile matrix{rows.size()};
  matrix.cells.reserve(rows.size() * rows.size());
  for (const Row& row : rows) {
    for (std::size_t column = first; column < end; ++column) {
      if (row.cells[column] == kWord) return refuse_cell(row, column, separator, path);
      matrix.cells.push_back(std::max(0.0F, row.cells[column]));
    }
  }
  return matrix;
}

}  // namespace weir::cli
