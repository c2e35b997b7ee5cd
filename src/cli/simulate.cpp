#include "cli/command.h"

namespace weir::cli {

Command simulate_deadlines_command();
Command simulate_elastic_command();
Command simulate_placement_command();

Command simulate_command() {
  Command simulate{"simulate", "Try the server's own controllers on a load that you describe",
                   "weir simulate deadlines --cores 8"};
  simulate.subcommands.push_back(simulate_deadlines_command());
  simulate.subcommands.push_back(simulate_elastic_command());
  simulate.subcommands.push_back(simulate_placement_command());
  return simulate;
}

}  // namespace weir::cli
