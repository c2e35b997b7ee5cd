#pragma once

#include "data/json_object.h"
#include "dataflow/program.h"

namespace weir::dataflow {

// Speaks for the rules that run on other nodes.
struct Elsewhere {
  std::function<void(JsonObject& json, const Object& rule, bool detailed)> add_status;
  std::function<std::vector<std::string>(const Object& rule)> explain;
};

// The rows that SHOW or EXPLAIN gives, each a JSON object.
Result<std::vector<std::string>> show_or_explain(Program& program, const Script& script,
                                                 const sql::Statement& statement, bool trusted,
                                                 const Elsewhere& elsewhere = {});

// Its name, its counters if it runs, and with `detailed` its SQL and all of add_status.
JsonObject describe_object(const Object& object, Timestamp now, bool detailed,
                           const Elsewhere& elsewhere = {});

}  // namespace weir::dataflow
