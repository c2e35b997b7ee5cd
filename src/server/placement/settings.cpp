#include "server/placement/settings.h"

#include "server/config_table.h"

namespace weir::server {

void read_placement(ConfigTable& table, PlacementConfig& placement) {
  placement.at_consumer = table.choice("strategy", {"network", "consumer"}) == "consumer";
  table.flag("reuse", placement.reuse);
  table.flag("decompose", placement.decompose);
}

}  // namespace weir::server
