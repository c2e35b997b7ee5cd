#pragma once

#include "mesh/settings.h"

namespace weir::server {

class ConfigTable;

void read_cluster(ConfigTable& table, mesh::Settings& settings);

}  // namespace weir::server
