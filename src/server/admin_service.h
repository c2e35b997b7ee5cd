#pragma once

#include "server/server.h"

namespace weir::server {

// The routes for clients, sessions, bridges and backups.
std::unique_ptr<Service> make_admin_service(Server& server);

}  // namespace weir::server
