#pragma once

#include <fstream>
#include <string>
#include <vector>

#include "base/check.h"
#include "base/text.h"

namespace weir {

struct Answer {
  std::string question, answer;
};

// Lines of `question --> answer`, blank lines and `#` comments.
inline std::vector<Answer> read_answers(const std::string& path) {
  std::ifstream file(path);
  std::vector<Answer> all;
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    const std::size_t arrow = line.find(" --> ");
    WEIR_CHECK(arrow != std::string::npos);
    all.push_back({std::string(trim(line.substr(0, arrow))), line.substr(arrow + 5)});
  }
  WEIR_CHECK(!all.empty());
  return all;
}

}  // namespace weir
