#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace weir::cli {

inline constexpr std::size_t kMaxMatrixNodes = 10'000;

struct MatrixFile {
  std::size_t nodes = 0;
  std::vector<float> cells;  // Row by row; 0 where one is missing.
};

// A square table of numbers, with or without a title, a header and row labels.
Result<MatrixFile> read_matrix(const std::string& path);

}  // namespace weir::cli
