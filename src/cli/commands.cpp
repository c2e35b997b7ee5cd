#include "cli/command.h"

namespace weir::cli {

Command serve_command();
Command run_command();
Command check_command();
Command console_command();
Command sql_command();
Command status_command();
Command cluster_command();
Command demo_command();
Command backup_command();
Command disconnect_command();
Command pub_command();
Command sub_command();
Command record_command();
Command replay_command();
Command passwd_command();
Command plugin_command();
Command simulate_command();
Command offload_command();
Command fabric_command();
Command probe_command();
Command completion_command();
Command manual_command();

std::vector<Command> all_commands() {
  std::vector<Command> commands;
  commands.push_back(serve_command());
  commands.push_back(run_command());
  commands.push_back(check_command());
  commands.push_back(demo_command());
  commands.push_back(console_command());
  commands.push_back(sql_command());
  commands.push_back(status_command());
  commands.push_back(cluster_command());
  commands.push_back(pub_command());
  commands.push_back(sub_command());
  commands.push_back(record_command());
  commands.push_back(replay_command());
  commands.push_back(passwd_command());
  commands.push_back(disconnect_command());
  commands.push_back(backup_command());
  commands.push_back(plugin_command());
  commands.push_back(simulate_command());
  commands.push_back(offload_command());
  commands.push_back(fabric_command());
  commands.push_back(probe_command());
  commands.push_back(completion_command());
  commands.push_back(manual_command());
  return commands;
}

ExitStatus report(const Error& error, ExitStatus status) {
  fmt::print(stderr, "weir: {}\n", error.message);
  if (!error.hint.empty()) fmt::print(stderr, "  {}\n", error.hint);
  return status;
}

}  // namespace weir::cli
