#pragma once

#include "dataflow/program.h"
#include "server/server.h"

namespace weir::server {

// A server with all its services, started. An error with a span is the fault of the rules' SQL.
Result<std::unique_ptr<Server>> start_server(Setup setup, std::span<const dataflow::Script> rule_files);

}  // namespace weir::server
