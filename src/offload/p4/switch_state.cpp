#include "offload/p4/switch_state.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <span>

#include "base/check.h"
#include "base/text.h"

namespace weir::offload::p4 {
namespace {

constexpr unsigned kIndexBits = 24;
constexpr std::uint32_t kIndexMask = (1U << kIndexBits) - 1;
// BMv2's default of 64 would drop some of one event's copies.
constexpr unsigned kQueueDepth = 4096;

std::vector<std::string> split(std::string_view text) {
  std::vector<std::string> words;
  while (!(text = trim(text)).empty()) {
    words.emplace_back(text.substr(0, text.find(' ')));
    text.remove_prefix(words.back().size());
  }
  return words;
}

std::optional<unsigned> number_in(std::string_view word) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  return error == std::errc() && end == word.end() ? std::optional(number) : std::nullopt;
}

std::string parameters_of(const Call& call) {
  std::string text;
  for (const std::string& word : std::span(call).subspan(1)) text.append(" ").append(word);
  return text;
}

}  // namespace

Result<SwitchState> SwitchState::after(std::string_view commands) {
  SwitchState state;
  for (std::size_t number = 1; !commands.empty(); ++number) {
    const std::size_t end = std::min(commands.find('\n'), commands.size());
    const std::string_view line = trim(commands.substr(0, end));
    commands.remove_prefix(std::min(end + 1, commands.size()));
    if (line.empty()) continue;
    if (!state.follow(split(line))) return fail("line {} is not a command that Weir wrote", number);
    state.commands_.append(line).push_back('\n');
  }
  return state;
}

std::vector<std::string> SwitchState::table_names() const {
  std::vector<std::string> names;
  names.reserve(tables_.size());
  for (const auto& [name, table] : tables_) names.push_back(name);
  return names;
}

Entries SwitchState::entries(const std::string& table) const {
  Entries all;
  if (const auto found = tables_.find(table); found != tables_.end()) {
    for (const auto& [key, entry] : found->second.entries) all.emplace_hint(all.end(), key, entry.call);
  }
  return all;
}

std::uint64_t SwitchState::highest_parameter(const std::string& table) const {
  const auto found = tables_.find(table);
  return found == tables_.end() ? 0 : found->second.highest_parameter;
}

void SwitchState::put(const std::string& table, const Entries& entries) {
  const auto& held = tables_[table].entries;
  for (const auto& [key, call] : entries) {
    const auto old = held.find(key);
    if (old != held.end() && old->second.call == call) continue;
    if (key.empty()) {
      give(fmt::format("table_set_default {} {}{}", table, call[0], parameters_of(call)));
    } else if (old == held.end()) {
      give(fmt::format("table_add {} {} {} =>{}", table, call[0], key, parameters_of(call)));
    } else {
      give(
          fmt::format("table_modify {} {} {} =>{}", table, call[0], old->second.handle, parameters_of(call)));
    }
  }
}

void SwitchState::remove_all_but(const std::string& table, const Entries& entries) {
  std::vector<std::string> removals;
  for (const auto& [key, entry] : tables_[table].entries) {
    if (entries.contains(key)) continue;
    removals.push_back(key.empty() ? "table_reset_default " + table
                                   : fmt::format("table_delete {} {}", table, entry.handle));
  }
  for (const std::string& removal : removals) give(removal);
}

// The flood group is made first, and so its one node is node 0.
void SwitchState::flood_to(const Ports& ports) {
  if (nodes_.empty()) {
    give(fmt::format("set_queue_depth {}", kQueueDepth));
    give(fmt::format("mc_mgrp_create {}", kFloodGroup));
    give(fmt::format("mc_node_create 0 {}", fmt::join(ports, " ")));
    give(fmt::format("mc_node_associate {} 0", kFloodGroup));
  } else if (nodes_[0] != ports) {
    give(fmt::format("mc_node_update 0 {}", fmt::join(ports, " ")));
  }
}

void SwitchState::mirror_to(unsigned port) {
  if (mirror_port_ != port) give(fmt::format("mirroring_add 1 {}", port));
}

Result<unsigned> SwitchState::group_for(const Ports& ports) {
  if (const auto known = groups_.find(ports); known != groups_.end()) return known->second;
  if (nodes_.size() + ports.size() >= kMaxNodes)
    return fail("the switch's multicast groups are full: they hold {} members in all", kMaxNodes);
  const unsigned group = (ports_of_group_.empty() ? kFloodGroup : ports_of_group_.rbegin()->first) + 1;
  give(fmt::format("mc_mgrp_create {}", group));
  for (std::size_t copy = 0; copy < ports.size(); ++copy) {
    give(fmt::format("mc_node_create {} {}", copy, ports[copy]));
    give(fmt::format("mc_node_associate {} {}", group, nodes_.size() - 1));
  }
  return group;
}

void SwitchState::give(const std::string& command) {
  const bool followed = follow(split(command));
  WEIR_CHECK(followed);
  commands_.append(command).push_back('\n');
}

bool SwitchState::follow(const Words& words) {
  if (words.size() < 2) return false;
  if (words[0].starts_with("table_")) return follow_table(words);
  if (words[0].starts_with("mc_")) return follow_multicast(words);
  if (words[0] != "mirroring_add") return words[0] == "set_queue_depth";
  mirror_port_ = number_in(words.back());
  return mirror_port_.has_value();
}

bool SwitchState::follow_table(const Words& words) {
  Table& table = tables_[words[1]];
  if (words[0] == "table_reset_default") return table.entries.erase("") == 1;
  if (words.size() < 3) return false;
  const auto arrow =
      words[0] == "table_set_default" ? words.begin() + 2 : std::find(words.begin() + 3, words.end(), "=>");
  Call call{words[2]};
  if (arrow != words.end()) call.insert(call.end(), arrow + 1, words.end());
  if (call.size() > 1)
    table.highest_parameter =
        std::max<std::uint64_t>(table.highest_parameter, number_in(call[1]).value_or(0));
  if (words[0] == "table_set_default") {
    table.entries[""] = {call};
    return true;
  }
  if (words[0] == "table_add") {
    const std::string key = fmt::to_string(fmt::join(words.begin() + 3, arrow, " "));
    if (arrow == words.end() || key.empty()) return false;
    if (table.free.empty()) {
      table.free.insert(static_cast<std::uint32_t>(table.key_at.size()));
      table.key_at.emplace_back();
      table.reuses.push_back(0);
    }
    const std::uint32_t index = table.free.extract(table.free.begin()).value();
    table.key_at[index] = key;
    return table.entries.emplace(key, Entry{call, std::uint32_t{table.reuses[index]} << kIndexBits | index})
        .second;
  }
  const bool modifies = words[0] == "table_modify" && arrow == words.begin() + 4 && arrow != words.end();
  if (!modifies && words[0] != "table_delete") return false;
  const std::uint32_t index = number_in(words[modifies ? 3 : 2]).value_or(kIndexMask) & kIndexMask;
  if (index >= table.key_at.size() || table.free.contains(index)) return false;
  if (modifies) {
    table.entries[table.key_at[index]].call = call;
  } else {
    table.entries.erase(table.key_at[index]);
    table.free.insert(index);
    ++table.reuses[index];
  }
  return true;
}

bool SwitchState::follow_multicast(const Words& words) {
  Ports numbers;
  for (const std::string& word : std::span(words).subspan(1)) {
    const std::optional<unsigned> number = number_in(word);
    if (!number) return false;
    numbers.push_back(*number);
  }
  if (words[0] == "mc_mgrp_create") return ports_of_group_.emplace(numbers[0], Ports{}).second;
  const Ports rest(numbers.begin() + 1, numbers.end());
  if (rest.empty()) return false;
  if (words[0] == "mc_node_create") {
    nodes_.push_back(rest);
  } else if (words[0] == "mc_node_update" && numbers[0] < nodes_.size()) {
    nodes_[numbers[0]] = rest;
  } else if (words[0] == "mc_node_associate" && rest[0] < nodes_.size()) {
    if (numbers[0] == kFloodGroup) return true;
    Ports& ports = ports_of_group_[numbers[0]];
    if (const auto old = groups_.find(ports); old != groups_.end() && old->second == numbers[0])
      groups_.erase(old);
    ports.push_back(nodes_[rest[0]][0]);
    groups_.emplace(ports, numbers[0]);
  } else {
    return false;
  }
  return true;
}

}  // namespace weir::offload::p4
