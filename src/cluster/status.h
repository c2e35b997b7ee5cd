#pragma once

#include <array>

#include "cluster/object.h"
#include "data/json_object.h"
#include "dataflow/flow.h"

// What nodes tell each other of their work. Counts start again when an instance does.
namespace weir::cluster {

struct StepCounts {
  std::uint64_t rows_in = 0, rows_out = 0, held = 0, evicted = 0, dropped = 0;

  StepCounts& operator+=(const StepCounts& more) {
    return *this = {rows_in + more.rows_in, rows_out + more.rows_out, held + more.held,
                    evicted + more.evicted, dropped + more.dropped};
  }
  static auto fields(auto& self) {
    return std::tie(self.rows_in, self.rows_out, self.held, self.evicted, self.dropped);
  }
};

StepCounts counts_of(const dataflow::Flow& flow, std::size_t node);

struct InputStatus {
  std::string log;
  std::string node;
  double bytes_per_second = 0;
  std::uint64_t backlog = 0;  // Records.

  static auto fields(auto& self) {
    return std::tie(self.log, self.node, self.bytes_per_second, self.backlog);
  }
};

struct MissingStatus {
  std::string field;
  std::uint64_t rows = 0;
  bool never_seen = false;
  std::string nearest;
  std::string hint;

  static auto fields(auto& self) {
    return std::tie(self.field, self.rows, self.never_seen, self.nearest, self.hint);
  }
};

// Of an instance, or of a delivery.
struct WorkStatus {
  std::string name;
  std::string node;
  std::string trouble;
  std::string pace;  // "keeping up", "slow consumer", "slow network" or "output full".
  std::string placement;
  double predicted_usage = -1, measured_usage = -1;
  std::uint64_t last_object = 0, stored_bytes = 0;
  Progress progress;
  std::string held_back_by;
  std::vector<InputStatus> inputs;

  std::uint64_t messages = 0, rows_out = 0, unusable = 0, loops_stopped = 0;
  std::vector<StepCounts> steps;        // For each of its stage's nodes.
  std::vector<std::uint64_t> rejected;  // For each of dataflow::kReasons.
  std::vector<std::string> rejected_samples, warnings;
  std::vector<MissingStatus> missing;
  bool restarting = false;  // A user's program is.
  std::uint64_t raised = 0;
  std::vector<std::string> alarms;  // Some of those, as the API lists them.

  static auto fields(auto& self) {
    return std::tie(self.name, self.node, self.trouble, self.pace, self.placement, self.predicted_usage,
                    self.measured_usage, self.last_object, self.stored_bytes, self.progress,
                    self.held_back_by, self.inputs, self.messages, self.rows_out, self.unusable,
                    self.loops_stopped, self.steps, self.rejected, self.rejected_samples, self.warnings,
                    self.missing, self.restarting, self.raised, self.alarms);
  }
};

}  // namespace weir::cluster
