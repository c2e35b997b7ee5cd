#pragma once

#include "cli/run/run_outputs.h"
#include "dataflow/program.h"
#include "programs/settings.h"

namespace weir::cli {

// Takes a script's statements in order, short of reading any stream: what `weir run` and `weir check` share.
class ScriptRunner {
 public:
  ScriptRunner(const dataflow::Script& script, RunOutputs& outputs, operators::Limits limits,
               std::span<const programs::OperatorSettings> user_operators = {});

  Result<void> plan();
  // Its tables, rules and SELECTs, in the script's order.
  std::vector<dataflow::Flow*> flows() const;
  dataflow::Engine& engine() { return program_.engine(); }
  // What EXPLAIN and SHOW gave, as JSON objects.
  const std::vector<std::string>& answers() const { return answers_; }

 private:
  Result<void> take(const sql::Statement& statement);

  const dataflow::Script& script_;
  custom::Declarations user_operators_;
  dataflow::Program program_;
  std::map<const sql::Statement*, std::unique_ptr<dataflow::Flow>> queries_;
  std::vector<std::string> answers_;
};

}  // namespace weir::cli
