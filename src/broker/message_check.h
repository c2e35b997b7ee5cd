#pragma once

#include "base/result.h"
#include "broker/message.h"

namespace weir::broker {

// Whether it can be sent on to any client. read_message() fails its reader for one that cannot.
Result<> check_message(const Message& message);

}  // namespace weir::broker
