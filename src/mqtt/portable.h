#pragma once

#include "mqtt/packets.h"

namespace weir::mqtt {

// Whether the topic and the text of the properties are free of control characters and non-characters.
// A receiver may close the connection on those (section 1.5.4), and would do so each time that the
// message was sent again. The packet's strings must be valid UTF-8.
bool is_portable(const Publish& publish);

}  // namespace weir::mqtt
