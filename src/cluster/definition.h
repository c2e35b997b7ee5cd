#pragma once

#include <algorithm>

#include "base/time.h"
#include "cluster/packing.h"
#include "mesh/network.h"

// What nodes tell each other of the rules: the static flowgraph, and each stage's current layout.
namespace weir::cluster {

struct Host {
  std::string node;
  mesh::Site site;

  static auto fields(auto& self) { return std::tie(self.node, self.site); }
};

// Where a stage's instances run. Each has an equal range of the key groups. A layout never changes: the
// instances seal their logs, and those of the next generation carry on from their state.
struct Layout {
  std::uint32_t generation = 0;
  std::vector<Host> hosts;
  std::vector<Host> previous;
  std::string reason;

  static auto fields(auto& self) { return std::tie(self.generation, self.hosts, self.previous, self.reason); }
};

enum class StageKind : std::uint8_t {
  Head,    // Messages to rows, at each node: decoding, conditions and whatever else keeps no state.
  Keyed,   // Rows to rows, from there on.
  Select,  // For a rule with several inputs: at each node, picks the messages that it reads,
  Whole,   // and at one, runs it.
  Echo,    // A rule's output as messages, for the rules that read it.
};

constexpr bool runs_at_each_source(StageKind kind) {
  return kind == StageKind::Head || kind == StageKind::Select;
}

struct StageRef {
  std::string id;
  StageKind kind = StageKind::Head;
  std::string signature;    // Equal for stages that make the same objects from the same messages.
  Layout layout;            // When the rule began to use it.
  std::uint32_t steps = 0;  // Of the plan.

  static auto fields(auto& self) {
    return std::tie(self.id, self.kind, self.signature, self.layout, self.steps);
  }
};

// Of arrival times.
struct Period {
  Timestamp from = 0;
  Timestamp until = kNever;

  bool contains(Timestamp time) const { return from <= time && time < until; }
  static auto fields(auto& self) { return std::tie(self.from, self.until); }
};

struct Reading {
  std::string filter;
  std::string node;  // Empty for every node.

  auto operator<=>(const Reading&) const = default;
  static auto fields(auto& self) { return std::tie(self.filter, self.node); }
};

// One version of a rule, complete enough to run without any other definition's text.
struct Deployment {
  std::string id;
  std::string rule;  // Its key.
  std::string name;
  std::string home;                 // Writes its files and calls its webhooks.
  std::string program;              // The rule and all that it uses, as a stored edit.
  std::vector<std::string> tables;  // Keys.
  std::vector<StageRef> stages;
  std::vector<Reading> reads;
  std::vector<std::string> writes;  // Filters that cover its topics.
  bool retains = false;
  bool leaves_mqtt = false;
  bool from_file = false;  // So [allow] does not apply.
  Period active;

  static auto fields(auto& self) {
    return std::tie(self.id, self.rule, self.name, self.home, self.program, self.tables, self.stages,
                    self.reads, self.writes, self.retains, self.leaves_mqtt, self.from_file, self.active);
  }
};

// A stream, table, function or rule. Of several for one key, the one with the highest stamp holds.
struct Definition {
  std::string key;
  std::string sql;
  std::vector<std::string> uses;  // Keys.
  std::string file;
  std::string home;
  Timestamp stamp = 0;
  bool dropped = false;
  bool paused = false;
  bool is_deployed = false;             // The last of the deployments is the present one.
  std::vector<Deployment> deployments;  // The others are finishing their input.
  std::string table_rows;               // If they were read from a file.

  static auto fields(auto& self) {
    return std::tie(self.key, self.sql, self.uses, self.file, self.home, self.stamp, self.dropped,
                    self.paused, self.is_deployed, self.deployments, self.table_rows);
  }
};

}  // namespace weir::cluster
