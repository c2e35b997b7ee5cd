#pragma once

#include <functional>

#include "dataflow/flow.h"

namespace weir::dataflow {

// Says whether a file may be read.
using FileCheck = std::function<Result<void>(const std::string& path)>;

struct ReadOptions {
  std::size_t threads = 1;
  Timestamp now = 0;           // The arrival time of a file's rows.
  Timestamp until = kLongAgo;  // At the end, timers fire up to this too.
  // Each may be empty. `after_chunk` is told how far the file has got, and returns whether to go on.
  std::function<Result<bool>(std::uint64_t bytes_read, std::uint64_t bytes_total)> after_chunk;
  FileCheck check_file;
};

// Reads to their ends all of the flow's sources that are not topics. It stops early at the flow's LIMIT, and
// fails if an operator's limit would make the answer over finished files incomplete.
Result<void> read_finite_sources(Flow& flow, const ReadOptions& options, operators::Turn& turn);

// Opens its files, which finds those that are missing and columns that a header lacks.
Result<void> check_files(Flow& flow, const FileCheck& check = {});

}  // namespace weir::dataflow
