#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace weir::net {

// The response that accepts a whole HTTP request head as MQTT over WebSocket (RFC 6455, section 4.2).
Result<std::string> accept_websocket(std::string_view request);

}  // namespace weir::net
