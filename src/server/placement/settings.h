#pragma once

namespace weir::server {

class ConfigTable;

struct PlacementConfig {
  bool at_consumer = false;  // Instead of where the network is used least.
  bool reuse = true;
  bool decompose = true;
};

void read_placement(ConfigTable& table, PlacementConfig& placement);

}  // namespace weir::server
