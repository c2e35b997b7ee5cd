#include "server/assembly.h"

#include "server/admin_service.h"
#include "server/cluster/cluster_service.h"
#include "server/console/console_service.h"
#include "server/fabric_service.h"
#include "server/placement/placement_service.h"
#include "server/rules/rule_service.h"

namespace weir::server {

Result<std::unique_ptr<Server>> start_server(Setup setup, std::span<const dataflow::Script> rule_files) {
  std::unique_ptr<Server> server = WEIR_TRY(Server::open(std::move(setup)));
  std::unique_ptr<ClusterService> cluster_service = WEIR_TRY(ClusterService::open(*server));
  ClusterService& cluster = *cluster_service;
  server->add(std::move(cluster_service));
  server->add(
      WEIR_TRY(open_rule_service(*server, rule_files, cluster, add_placement_service(*server, cluster))));
  server->add(WEIR_TRY(open_fabric_service(*server, cluster.network())));
  server->add(make_admin_service(*server));
  server->add(make_console_service(*server));
  WEIR_TRY(server->start());
  return server;
}

}  // namespace weir::server
