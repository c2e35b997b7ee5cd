#include "cli/command.h"

namespace weir::cli {

Command simulate_command() {
  Command simulate{"simulate", "Try the server's own controllers on a load that you describe",
                   "weir simulate deadlines --cores 8"};
  return simulate;
}

}  // namespace weir::cli
