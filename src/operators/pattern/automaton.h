#pragma once

#include <string>
#include <vector>

#include "sql/ast.h"

namespace weir::operators {

// A PATTERN as a program. Where it splits, the first way is the one that SQL prefers.
class Automaton {
 public:
  static constexpr std::size_t kMaxVariables = 64;
  static Result<Automaton> compile(const sql::Pattern& pattern);

  struct Step {
    enum class Kind { Row, Split, Jump, Accept };
    Kind kind = Kind::Accept;
    std::uint32_t first = 0;  // For a Row, its variable.
    std::uint32_t second = 0;
  };
  const std::vector<Step>& steps() const { return steps_; }
  // In upper case unless quoted, as classifier() gives them.
  const std::vector<std::string>& variables() const { return variables_; }
  std::optional<std::uint32_t> find_variable(std::string_view name) const;
  const std::string& text() const { return text_; }

 private:
  Result<void> add(const sql::Pattern& pattern);
  Result<void> add_variable(const sql::Name& name);
  Result<void> add_alternation(const sql::Pattern& pattern);
  Result<void> add_repeat(const sql::Pattern& pattern);
  std::uint32_t here() const { return static_cast<std::uint32_t>(steps_.size()); }
  std::uint32_t push(Step step);

  std::vector<Step> steps_;
  std::vector<std::string> variables_;
  std::string text_;
};

}  // namespace weir::operators
