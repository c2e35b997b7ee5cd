#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "base/result.h"

namespace weir::cli {

enum ExitStatus : int { kDone = 0, kFailed = 1, kBadUsage = 2 };

// `names` is "-t,--topic" for a flag, or a bare word for a positional argument.
struct Option {
  std::string names;
  std::variant<bool*, std::int64_t*, double*, std::string*, std::vector<std::string>*> target;
  std::string help;
  bool required = false;
};

// Commands are described as data so that only main.cpp pays for compiling the argument parser.
struct Command {
  std::string name;
  std::string summary;
  std::string example;
  std::vector<Option> options;
  std::function<ExitStatus()> run;   // Owns what the options point to.
  std::vector<Command> subcommands;  // One that is named runs in place of `run`, which may be empty.
};

// Every command, in the order that --help lists them.
std::vector<Command> all_commands();

// Prints the error on stderr and returns `status`.
ExitStatus report(const Error& error, ExitStatus status);

}  // namespace weir::cli
