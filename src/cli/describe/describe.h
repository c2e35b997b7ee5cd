#pragma once

#include "cli/command.h"

// What is made from the commands' definitions, so that it cannot fall behind them.
namespace weir::cli {

inline constexpr std::string_view kProgramSummary = "an MQTT broker that understands its messages";

std::string bash_completion(const std::vector<Command>& commands);
std::string manual_page(const std::vector<Command>& commands);

// Its flags, and its bare word if it is a positional argument; it may be both.
inline std::vector<std::string> spellings(const Option& option) {
  std::vector<std::string> names(1);
  for (const char c : option.names) c == ',' ? names.emplace_back() : names.back() += c;
  return names;
}
inline bool takes_value(const Option& option) { return !std::holds_alternative<bool*>(option.target); }

}  // namespace weir::cli
