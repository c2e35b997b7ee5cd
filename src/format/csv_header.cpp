#include "format/csv_header.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "data/convert.h"
#include "format/name_index.h"

namespace weir::format {
namespace {

bool has_number(const CsvSample::Line& line) {
  return std::ranges::any_of(line.cells,
                             [](std::string_view cell) { return parse_number(cell).is_number(); });
}

std::size_t count_required(const CsvSample::Line& line, const std::vector<Field>& fields) {
  std::optional<NameIndex> names;
  if (std::min(fields.size(), line.cells.size()) > kMostNamesSearched) names.emplace(line.cells, trim);
  return std::ranges::count_if(fields, [&](const Field& field) {
    return is_required(field) &&
           (names ? names->find(field.path[0]) : find_named(line.cells, field.path[0], trim));
  });
}

std::size_t first_line_as_wide_as_rows(const CsvSample& sample) {
  const std::size_t width = sample.usual_width().first;
  std::size_t filled = 0;
  for (const CsvSample::Line& line : sample.lines) {
    if (line.cells.size() == width) filled = std::max(filled, filled_width(line.cells));
  }
  for (std::size_t i = 0; i < sample.lines.size(); ++i) {
    const std::vector<std::string_view>& cells = sample.lines[i].cells;
    // A spreadsheet pads its title with empty cells.
    if (filled_width(cells) == filled || (cells.size() == width && filled_width(cells) * 2 > filled))
      return i;
    const bool above_rows = i + 1 < sample.lines.size() && sample.lines[i + 1].cells.size() == width &&
                            has_number(sample.lines[i + 1]) && !has_number(sample.lines[i]);
    if (above_rows && (cells.size() + 1 == width || (cells.size() > width))) return i;
  }
  return 0;
}

}  // namespace

CsvSample::CsvSample(std::string_view text, char delimiter, std::size_t most_lines, Arena& arena)
    : delimiter(delimiter) {
  for (Line line; line.end < text.size() && lines.size() < most_lines;) {
    const CsvRecord record = split_csv_record(text.substr(line.end), delimiter, arena, line.cells);
    line.end += record.size;
    if (record.has_cells() && filled_width(line.cells) > 0) lines.push_back(line);
  }
}

std::pair<std::size_t, std::size_t> CsvSample::usual_width(std::size_t first) const {
  std::map<std::size_t, std::size_t> counts;
  std::pair<std::size_t, std::size_t> usual;
  for (std::size_t i = first; i < lines.size(); ++i) {
    const std::size_t width = lines[i].cells.size();
    if (++counts[width] >= usual.second) usual = {width, counts[width]};
  }
  return usual;
}

bool is_required(const Field& field) {
  return field.kind == Field::Kind::Named && !field.optional && !field.path.empty();
}

std::optional<HeaderChoice> header_by_names(std::span<const CsvSample> samples,
                                            const std::vector<Field>& fields) {
  const std::size_t required = std::ranges::count_if(fields, is_required);
  std::optional<HeaderChoice> choice;
  std::tuple<std::size_t, std::size_t, std::size_t> best;  // Most names, then earliest, then widest.
  for (const CsvSample& sample : samples) {
    for (std::size_t i = 0; i < sample.lines.size(); ++i) {
      const CsvSample::Line& line = sample.lines[i];
      if (std::get<0>(best) == required && SIZE_MAX - line.end < std::get<1>(best)) break;
      const std::tuple score(count_required(line, fields), SIZE_MAX - line.end, line.cells.size());
      if (std::get<0>(score) == 0 || score <= best) continue;
      best = score;
      choice = {&sample, i};
    }
  }
  return choice;
}

HeaderChoice header_by_width(std::span<const CsvSample> samples) {
  HeaderChoice choice{&samples.front(), 0};
  std::tuple<bool, std::size_t, bool>
      best;  // Several columns, then most lines, then not a possible decimal mark.
  for (const CsvSample& sample : samples) {
    const auto [width, lines] = sample.usual_width();
    const std::tuple score(width > 1, lines, width > 1 && sample.delimiter != ',');
    if (score <= best) continue;
    best = score;
    choice = {&sample, first_line_as_wide_as_rows(sample)};
  }
  return choice;
}

}  // namespace weir::format
