#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

namespace weir::net {

// Nothing can overtake bytes that the kernel has taken, so it should take few before it can send them.
inline void limit_unsent(int socket, int bytes) {
  setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &bytes, sizeof bytes);
}

}  // namespace weir::net
