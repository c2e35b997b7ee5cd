#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "cli/shell/typing.h"

namespace weir::cli {

// Reads lines from the terminal with libedit. What it shows goes to stderr.
class LineEditor {
 public:
  // Gets the line up to the cursor.
  using Completer = std::function<Completion(std::string_view line)>;
  struct Line {
    enum class Kind : std::uint8_t { kText, kCancelled, kEnd };
    Kind kind;
    std::string text;
  };

  // An empty `history_file` keeps the history in memory.
  LineEditor(std::string history_file, Completer completer);
  ~LineEditor();

  Line read(std::string prompt);
  void remember(const std::string& entry);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::cli
