#pragma once

#include <string>

#include "connectors/sink_options.h"

namespace weir::connectors {

// Renames "out.csv" to a name such as "out.20250311T081506.250000Z.csv".
Result<> rotate_file(const std::string& path, Timestamp now);

// Deletes the rotated copies of `path`, and nothing else, that keep_files and keep_for do not cover.
Result<> apply_retention(const std::string& path, const FileSinkOptions& options, Timestamp now);

}  // namespace weir::connectors
