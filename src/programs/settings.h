#pragma once

#include <span>

#include "base/time.h"
#include "custom/declaration.h"

namespace weir::programs {

// What to run for an operator. Exactly one of `command` and `plugin` is set.
struct Program {
  std::vector<std::string> command;
  std::string plugin;
  std::string folder;             // Where it runs.
  Micros timeout = 10 * kSecond;  // For each answer.
  std::uint64_t max_line = std::uint64_t{16} << 20;
  std::uint64_t max_rows = 100'000;  // In one answer.

  bool operator==(const Program&) const = default;
};

// One [[operator]].
struct OperatorSettings {
  custom::Declaration declaration;
  Program program;
};

inline custom::Declarations declarations_of(std::span<const OperatorSettings> operators) {
  custom::Declarations declarations;
  for (const OperatorSettings& each : operators) declarations[each.declaration.name] = each.declaration;
  return declarations;
}

}  // namespace weir::programs
