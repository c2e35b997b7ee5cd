#pragma once

#include <fmt/ranges.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/check.h"
#include "base/result.h"
#include "data/value.h"

namespace weir::fuzz {

using Texts = std::vector<std::string>;

struct Target {
  std::string_view name;
  // Aborts if a property fails. Returns whether the input got past the parser.
  bool (*run)(std::string_view input);
  Texts (*corpus)();
};

std::vector<Target> all_targets();
std::vector<Target> broker_targets();
std::vector<Target> fabric_targets();
std::vector<Target> rule_targets();
std::vector<Target> text_targets();

// An input's parts. A separator lets a mutation change a part's length, which a length in front would not.
// Each is a copy of the exact size, so that a sanitizer sees a read past its end.
class Parts {
 public:
  explicit Parts(std::string_view input, std::size_t most = 64);
  bool empty() const { return next_ == parts_.size(); }
  // Empty after the last.
  std::string_view take();
  std::vector<std::string_view> rest();

 private:
  std::vector<std::vector<char>> parts_;
  std::size_t next_ = 0;
};
std::string join(const Texts& parts);

// Zero at the end.
unsigned take_byte(std::string_view& bytes);
std::string tagged(unsigned byte, std::string_view rest = {});

// The text of each file in that folder of the repository, or below it, that has the extension.
Texts project_files(std::string_view folder, std::string_view extension);
// The expressions or statements that the answer tables in that folder ask about.
Texts questions_in(std::string_view folder);

// Checks what data/value.h promises of every value, and gives its type and JSON.
std::string checked_text(Value value);
void check_json(std::string_view text);

template <typename T>
void check_same(std::string_view what, const T& found, const T& wanted) {
  if (found == wanted) return;
  fmt::print(stderr, "{} differ:\n{}\n{}\n", what, found, wanted);
  abort_on_broken_invariant("the two are the same", __FILE_NAME__, __LINE__);
}

}  // namespace weir::fuzz
