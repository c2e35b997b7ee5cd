#pragma once

#include "format/csv_record.h"
#include "format/rows.h"

namespace weir::format {

// The first records of a CSV, split at one delimiter, without those that have no cell filled.
struct CsvSample {
  struct Line {
    std::vector<std::string_view> cells;
    std::size_t end = 0;  // In the text.
  };

  CsvSample(std::string_view text, char delimiter, std::size_t most_lines, Arena& arena);
  // The commonest number of cells from line `first` on, and how many lines have it. Of two, the later wins.
  std::pair<std::size_t, std::size_t> usual_width(std::size_t first = 0) const;

  char delimiter;
  std::vector<Line> lines;
};

struct HeaderChoice {
  const CsvSample* sample = nullptr;
  std::size_t line = 0;
};

// Whether a CSV must have the column that this field reads.
bool is_required(const Field& field);

// The first line with the most of the required columns; nothing if no line has any.
std::optional<HeaderChoice> header_by_names(std::span<const CsvSample> samples,
                                            const std::vector<Field>& fields);
// The first line as wide as the rows below it, at the delimiter that splits the most lines evenly.
HeaderChoice header_by_width(std::span<const CsvSample> samples);

}  // namespace weir::format
