#pragma once

#include "cluster/overview.h"
#include "net/http_server.h"

// What the console asks of the rules. Both run on the rules' thread, and change nothing.
namespace weir::server {

// GET /api/v1/alarms
net::HttpResponse list_alarms(const dataflow::Program& program, const cluster::Overview* cluster);

// POST /api/v1/check: what the statements are, and the first error that running them would meet.
net::HttpResponse check_sql(dataflow::Program& program, std::string text);

}  // namespace weir::server
