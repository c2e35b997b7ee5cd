#pragma once

#include <sys/socket.h>

namespace weir::net {

template <typename T>
bool set_option(int socket, int level, int name, const T& value) {
  return setsockopt(socket, level, name, &value, sizeof value) == 0;
}

// Without CAP_NET_ADMIN, the system's maximum cuts these down.
inline void set_receive_buffer(int socket, int bytes) {
  if (!set_option(socket, SOL_SOCKET, SO_RCVBUFFORCE, bytes))
    set_option(socket, SOL_SOCKET, SO_RCVBUF, bytes);
}
inline void set_send_buffer(int socket, int bytes) {
  if (!set_option(socket, SOL_SOCKET, SO_SNDBUFFORCE, bytes))
    set_option(socket, SOL_SOCKET, SO_SNDBUF, bytes);
}

}  // namespace weir::net
