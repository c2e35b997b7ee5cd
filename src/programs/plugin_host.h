#pragma once

#include <string>

#include "base/result.h"

namespace weir::programs {

// Makes this process an operator's program: answers the requests on standard input by calling the plugin,
// until they end. If the plugin cannot be used, every answer says why, and so does the result.
Result<> host_plugin(const std::string& path);

}  // namespace weir::programs
