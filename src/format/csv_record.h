#pragma once

#include <string_view>
#include <vector>

#include "data/arena.h"

namespace weir::format {

inline constexpr std::size_t kMaxCsvColumns = 4096;
// So that a stray quote cannot swallow the rest of a file.
inline constexpr std::uint32_t kMaxLinesPerCsvRecord = 1000;

struct CsvRecord {
  enum class State {
    Whole,
    Unended,   // The text ran out before a newline.
    Unclosed,  // The text ran out inside quotes.
    BadQuote
  };
  State state = State::Whole;
  // With its newline. After a quote that is unclosed or bad, the record is taken to be its first line alone.
  std::size_t size = 0;
  std::uint32_t lines = 1;

  bool has_cells() const { return state == State::Whole || state == State::Unended; }
};

// Splits the first record of `text` as RFC 4180 does, except that space around a cell is dropped and a quote
// inside a plain cell is an ordinary character. The cells point into `text` or the arena; there are at most
// one more than kMaxCsvColumns.
CsvRecord split_csv_record(std::string_view text, char delimiter, Arena& arena,
                           std::vector<std::string_view>& cells);
// The size of the whole records that `text` starts with, when more may follow it.
std::size_t whole_csv_records(std::string_view text, char delimiter);

// How many cells there are without the empty ones at the end.
std::size_t filled_width(const std::vector<std::string_view>& cells);

}  // namespace weir::format
