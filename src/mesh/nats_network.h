#pragma once

#include "broker/local.h"
#include "mesh/network.h"
#include "mesh/settings.h"

namespace weir::mesh {

// Joins the cluster, waiting a few seconds at most: with NATS away it joins later. It fails if NATS refuses
// the credentials, the name is taken or the cluster's version is another. The broker keeps its copy of the
// entries, and must outlive it; it must outlive its logs and Listenings.
Result<std::unique_ptr<Network>> open_network(const Settings& settings, broker::LocalBroker& broker);

}  // namespace weir::mesh
