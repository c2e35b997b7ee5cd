#pragma once

#include <sys/socket.h>

#include "base/file.h"
#include "net/address.h"

namespace weir::net {

// A non-blocking TCP listener. Puts the real port into `address`; `protocol` is for the error.
Result<Descriptor> listen_on(Address& address, std::string_view protocol);

Address address_of(const sockaddr_storage& storage, socklen_t size);

}  // namespace weir::net
