#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"

namespace weir::offload::p4 {

// An action's name, then its parameters.
using Call = std::vector<std::string>;
// By match fields, which are set apart by spaces. The empty key is the default action.
using Entries = std::map<std::string, Call>;
using Ports = std::vector<unsigned>;

// What a BMv2 switch holds after the commands that it has been given. BMv2 changes an entry by a handle of
// its own choosing, so this follows its choices: the lowest free index, under a count of that index's reuses.
class SwitchState {
 public:
  static constexpr unsigned kFloodGroup = 1;
  static constexpr std::size_t kMaxNodes = 4096;  // BMv2's.

  // Reads what commands() gave.
  static Result<SwitchState> after(std::string_view commands);

  // For simple_switch_CLI: all that takes a new switch to this state.
  const std::string& commands() const { return commands_; }
  std::vector<std::string> table_names() const;
  Entries entries(const std::string& table) const;
  // The highest first parameter that any of the table's entries has ever had.
  std::uint64_t highest_parameter(const std::string& table) const;

  // Each of these adds a command only for what differs.
  void put(const std::string& table, const Entries& entries);
  void remove_all_but(const std::string& table, const Entries& entries);
  void flood_to(const Ports& ports);
  void mirror_to(unsigned port);
  // A multicast group whose copy i leaves by ports[i].
  Result<unsigned> group_for(const Ports& ports);

 private:
  struct Entry {
    Call call;
    std::uint32_t handle = 0;
  };
  struct Table {
    std::map<std::string, Entry> entries;
    std::vector<std::string> key_at;
    std::vector<std::uint8_t> reuses;
    std::set<std::uint32_t> free;
    std::uint64_t highest_parameter = 0;
  };
  using Words = std::vector<std::string>;

  void give(const std::string& command);
  bool follow(const Words& words);
  bool follow_table(const Words& words);
  bool follow_multicast(const Words& words);

  std::string commands_;
  std::map<std::string, Table> tables_;
  std::vector<Ports> nodes_;
  std::map<unsigned, Ports> ports_of_group_;
  std::map<Ports, unsigned> groups_;
  std::optional<unsigned> mirror_port_;
};

}  // namespace weir::offload::p4
