#include "cli/command.h"

namespace weir::cli {

std::vector<Command> all_commands() { return {}; }

ExitStatus report(const Error& error, ExitStatus status) {
  fmt::print(stderr, "weir: {}\n", error.message);
  if (!error.hint.empty()) fmt::print(stderr, "  {}\n", error.hint);
  return status;
}

}  // namespace weir::cli
