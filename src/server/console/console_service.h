#pragma once

#include "server/server.h"

namespace weir::server {

// The console's files, and the routes for its overview and its topic tree.
std::unique_ptr<Service> make_console_service(Server& server);

// An address that signs in. The token comes after '#', which a browser sends to no server.
std::string console_url(std::string_view http_url, std::string_view token);

}  // namespace weir::server
