#include "server/operator_config.h"

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "operators/relational/table_functions.h"
#include "server/config_table.h"

namespace weir::server {
namespace {

constexpr std::uint64_t kKiB = 1024, kGiB = kKiB << 20;

bool is_sql_name(std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto fits = [&](char c) { return (c >= 'a' && c <= 'z') || c == '_' || is_digit(c); };
  return !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, fits);
}

void read_name(ConfigTable& table, std::span<const programs::OperatorSettings> earlier, std::string& name) {
  table.require("name");
  table.text("name", name);
  name = to_lower(name);
  if (!is_sql_name(name))
    table.refuse("name", "an operator's name is letters, digits and _, and does not start with a digit");
  if (name == "topic" || name == "file" || name == "udp" || operators::find_table_function(name))
    table.refuse("name", name + "() is built in", "choose another name");
  if (programs::declarations_of(earlier).contains(name))
    table.refuse("name", fmt::format("there are two operators named '{}'", name));
}

void read_behaviour(ConfigTable& table, custom::Declaration& declared) {
  table.text_or_texts("key", declared.key);
  table.flag("stateless", declared.stateless);
  table.flag("deterministic", declared.deterministic);
  table.flag("snapshot", declared.snapshots);
  table.flag("merge", declared.merges);
  table.integer("attempts", declared.attempts, 0, 1'000'000);
  table.integer("max_replicas", declared.max_replicas, 1, 256);
  table.size("backlog", declared.backlog_bytes, kKiB, kGiB / 2);
  if (declared.stateless && declared.snapshots)
    table.refuse("snapshot", "a stateless operator has nothing to take a snapshot of");
  if (declared.merges && !declared.snapshots)
    table.refuse("merge", "what an operator merges is snapshots", "add snapshot = true");
}

void read_program(ConfigTable& table, programs::Program& program) {
  table.text_or_texts("command", program.command);
  table.path("plugin", program.plugin);
  table.duration("timeout", program.timeout, 10 * kMillisecond, kHour);
  table.size("max_line", program.max_line, kKiB, kGiB / 4);
  table.integer("max_rows", program.max_rows, 1, 10'000'000);
  if (program.command.empty() == program.plugin.empty()) {
    table.refuse("command", "an operator needs either a command or a plugin",
                 R"(command = ["python3", "mine.py"], or plugin = "libmine.so")");
  }
}

}  // namespace

void read_operator(ConfigTable& table, const std::string& config_path,
                   std::vector<programs::OperatorSettings>& operators) {
  programs::OperatorSettings settings;
  read_name(table, operators, settings.declaration.name);
  read_behaviour(table, settings.declaration);
  read_program(table, settings.program);
  std::error_code ignored;
  settings.program.folder = std::filesystem::absolute(folder_of(config_path), ignored);
  operators.push_back(std::move(settings));
}

}  // namespace weir::server
