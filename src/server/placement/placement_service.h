#pragma once

#include "cluster/advisor.h"
#include "server/cluster/cluster_service.h"

namespace weir::server {

// Adds the service that keeps this node's coordinates, and shows them in the cluster's status. Null on a
// single node.
std::shared_ptr<cluster::Advisor> add_placement_service(Server& server, ClusterService& cluster);

}  // namespace weir::server
