#pragma once

#include <optional>

#include "cli/command.h"
#include "dataflow/program.h"
#include "format/row_writer.h"

// What the commands that take SQL share.
namespace weir::cli {

// SQL_OR_FILE: a file if there is one of that name or it looks like one, else SQL.
Result<dataflow::Script> load_script(const std::string& sql_or_file);

// From --format: a table on a terminal and JSON lines otherwise, if it is not given.
Result<format::RowStyle> choose_row_style(const std::string& format);

// An error with a place in the SQL is the SQL's fault, and so bad usage.
inline ExitStatus report_sql(const Error& error) { return report(error, error.span ? kBadUsage : kFailed); }

}  // namespace weir::cli
