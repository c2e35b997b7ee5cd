#pragma once

#include "data/json_object.h"
#include "dataflow/program.h"

namespace weir::dataflow {

// The rows that SHOW or EXPLAIN gives, each a JSON object.
Result<std::vector<std::string>> show_or_explain(Program& program, const Script& script,
                                                 const sql::Statement& statement, bool trusted);

// Its name, its counters if it runs, and with `detailed` its SQL and all of add_status.
JsonObject describe_object(const Object& object, Timestamp now, bool detailed);

}  // namespace weir::dataflow
