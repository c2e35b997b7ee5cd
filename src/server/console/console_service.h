#pragma once

#include "server/server.h"

namespace weir::server {

// The console's files, and the routes for its overview and its topic tree.
std::unique_ptr<Service> make_console_service(Server& server);

// With the token after '#', which a browser sends to no server. Once the server has started.
std::string console_url(const Server& server);

}  // namespace weir::server
