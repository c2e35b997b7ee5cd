#pragma once

#include "server/config.h"

namespace weir::server {

class ConfigTable;

void read_fabric(ConfigTable& table, fabric::Settings& settings);

// Refuses a controller that strangers could reach. Parsing checks the file's own address.
Result<> check_controller_exposure(const fabric::Settings& settings);

// Whether the node can join the fabric as configured. Loads the key and the sample.
Result<> check_fabric(const Config& config);

}  // namespace weir::server
