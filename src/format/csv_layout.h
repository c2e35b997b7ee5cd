#pragma once

#include "format/csv_number.h"
#include "format/record_syntax.h"

namespace weir::format {

inline constexpr std::size_t kMaxLinesAboveHeader = 1000;

// What the start of a CSV says about the rest.
struct CsvLayout {
  char delimiter = ',';
  Decimal decimal = Decimal::UsuallyPoint;
  std::optional<std::string> null_text;
  std::vector<std::string> names;  // Distinct, and none empty.
  std::size_t width = 0;       // The cells in a row: with its label, without empty ones after the last name.
  bool labelled = false;       // Each row starts with a label that the header does not name.
  std::size_t header_end = 0;  // Where the rows start.
  std::string doubt;           // A warning for the user, or empty.
};

// Nothing if more of the text is needed. An error has a span if the query names a column that is not there.
Result<std::optional<CsvLayout>> find_csv_layout(std::string_view head, RecordSyntax::Rest rest,
                                                 const Settings& settings, const std::vector<Field>& fields);
// The index in `names` of the column in which a field's path starts.
std::optional<std::size_t> find_column(const std::vector<std::string>& names, const Field& field);

std::unique_ptr<RecordDecoder> make_csv_decoder(CsvLayout layout, const std::vector<Field>& fields);

}  // namespace weir::format
