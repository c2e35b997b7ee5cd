#pragma once

#include "cluster/advisor.h"
#include "dataflow/program.h"
#include "server/cluster/cluster_service.h"

namespace weir::server {

// Parses them, so any error is one of usage or SQL.
Result<std::vector<dataflow::Script>> load_rule_files(const std::vector<std::string>& paths);

// The rules on a thread of their own, with their routes and metrics. An error with a span is the SQL's fault.
Result<std::unique_ptr<Service>> open_rule_service(Server& server, std::span<const dataflow::Script> files,
                                                   ClusterService& cluster,
                                                   std::shared_ptr<cluster::Advisor> advisor);

}  // namespace weir::server
