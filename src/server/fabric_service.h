#pragma once

#include "mesh/network.h"
#include "server/server.h"

namespace weir::server {

// Puts this node on the OpenFlow fabric, if [fabric] names an interface. `network` is null outside a cluster.
Result<std::unique_ptr<Service>> open_fabric_service(Server& server, mesh::Network* network);

}  // namespace weir::server
