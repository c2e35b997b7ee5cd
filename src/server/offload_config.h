#pragma once

#include "offload/settings.h"

namespace weir::server {

class ConfigTable;

void read_offload(ConfigTable& table, offload::Settings& settings);

}  // namespace weir::server
