#pragma once

#include "programs/settings.h"

namespace weir::server {

class ConfigTable;

// Adds one [[operator]] of the file at `config_path`.
void read_operator(ConfigTable& table, const std::string& config_path,
                   std::vector<programs::OperatorSettings>& operators);

}  // namespace weir::server
