#include <CLI/CLI.hpp>

#include "base/text.h"
#include "cli/command.h"
#include "cli/describe/describe.h"

namespace weir::cli {
namespace {

void add_option(CLI::App& app, const Option& option) {
  // Mosquitto's clients, whose flags ours share, take -h for the host.
  if (option.names.starts_with("-h,")) app.set_help_flag("--help", "Print this help message and exit");
  std::visit(
      [&]<typename T>(T* target) {
        if constexpr (std::is_same_v<T, bool>) {
          app.add_flag(option.names, *target, option.help);
        } else {
          CLI::Option* added = app.add_option(option.names, *target, option.help)->required(option.required);
          // A repeatable flag takes one value each time, so it cannot swallow a positional argument.
          if (option.names.starts_with('-')) added->allow_extra_args(false);
        }
      },
      option.target);
}

void add_commands(CLI::App& app, const std::vector<Command>& commands) {
  app.require_subcommand(0, 1);
  for (const Command& command : commands) {
    CLI::App* sub = app.add_subcommand(command.name, command.summary);
    sub->footer("Example:\n  " + command.example);
    for (const Option& option : command.options) add_option(*sub, option);
    add_commands(*sub, command.subcommands);
  }
}

int run_chosen(const CLI::App& app, const std::vector<Command>& commands) {
  for (const Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    const CLI::App& chosen = *app.get_subcommand(command.name);
    return command.run && chosen.get_subcommands().empty() ? command.run()
                                                           : run_chosen(chosen, command.subcommands);
  }
  fmt::print(stderr, "{}", app.help());
  return kBadUsage;
}

int run(int argc, char** argv) {
  CLI::App app(fmt::format("Weir: {}", kProgramSummary), "weir");
  app.footer("Example:\n  weir demo");
  app.set_version_flag("--version", "weir " WEIR_VERSION);
  const std::vector<Command> commands = all_commands();
  add_commands(app, commands);
  std::vector<std::string> names;
  for (const Command& command : commands) names.push_back(command.name);
  if (argc > 1 && argv[1][0] != '-' && std::find(names.begin(), names.end(), argv[1]) == names.end()) {
    return report(
        {fmt::format("there is no command '{}'; see weir --help", argv[1]), {}, suggest(argv[1], names)},
        kBadUsage);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kBadUsage;
  }
  return run_chosen(app, commands);
}

}  // namespace
}  // namespace weir::cli

int main(int argc, char** argv) { return weir::cli::run(argc, argv); }
