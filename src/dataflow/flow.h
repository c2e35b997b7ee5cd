#pragma once

#include <list>

#include "dataflow/output_step.h"
#include "dataflow/reader.h"

namespace weir::dataflow {

// A plan that is running: a rule, the filling of a table, or a bare SELECT.
class Flow {
 public:
  enum class Kind { Query, Rule, Table };
  // `with_json` adds the whole row to every Output, whatever its sink's format.
  Flow(Kind kind, std::string name, plan::Plan plan, Outputs& outputs, bool with_json = false);
  Flow(Flow&&) = delete;

  Kind kind() const { return kind_; }
  const std::string& name() const { return name_; }
  const plan::Plan& plan() const { return plan_; }
  std::list<Reader>& readers() { return readers_; }
  const std::list<Reader>& readers() const { return readers_; }
  const OutputStep& output() const { return output_; }
  OutputStep& output() { return output_; }
  bool stateful() const { return stateful_; }
  bool reads(plan::Source::Kind kind) const;
  bool reads_datagrams() const;
  bool reached_limit() const { return plan_.limit && plan_.limit->reached(); }
  // The first operator that has lost rows to a limit, as a message; empty if none has.
  std::string loss() const;

  void reject(const Rejection& rejection);
  const Rejected& rejected(Verdict reason) const;

  // The operators' state and the watermarks that they have been given.
  struct State {
    std::vector<Timestamp> watermarks;
    std::vector<operators::Snapshot> operators;
  };
  // Rows may flow until continue_save is true, and `into` must live until then.
  void begin_save(State& into);
  bool continue_save(std::size_t& budget);
  State save();
  bool load(const State& state);

  bool paused = false;
  bool elsewhere = false;  // Other nodes of a cluster run it, so the engine gives it nothing.
  mutable std::uint64_t loops_stopped = 0;

 private:
  Kind kind_;
  std::string name_;
  plan::Plan plan_;
  Outputs& outputs_;
  OutputStep output_;
  std::list<Reader> readers_;
  bool stateful_;
  std::unique_ptr<std::array<Rejected, kReasons.size()>> rejected_;
};

}  // namespace weir::dataflow
