#include "cli/sql_input.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "sql/parser.h"

namespace weir::cli {

Result<dataflow::Script> load_script(const std::string& sql_or_file) {
  const bool one_word = sql_or_file.find_first_of(" \t\n") == std::string::npos;
  const bool is_file = file_exists(sql_or_file) || to_lower(sql_or_file).ends_with(".sql") ||
                       (one_word && sql_or_file.find_first_of("./") != std::string::npos);
  if (!is_file) return dataflow::Script::parse(sql_or_file, "");
  return dataflow::Script::parse(WEIR_TRY(read_file(sql_or_file, sql::kMaxSqlBytes)), sql_or_file);
}

Result<format::RowStyle> choose_row_style(const std::string& format) {
  if (format == "table" || (format.empty() && isatty(STDOUT_FILENO) != 0)) return format::RowStyle::Table;
  if (format == "jsonl" || format.empty()) return format::RowStyle::JsonLines;
  if (format == "csv") return format::RowStyle::Csv;
  return fail("--format is table, jsonl or csv, not '{}'", format);
}

}  // namespace weir::cli
