#include "net/waker.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>

#include "base/check.h"

namespace weir::net {

Waker::Waker() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) { WEIR_CHECK(event_); }

void Waker::wake() const { eventfd_write(fd(), 1); }

void Waker::clear() const {
  eventfd_t ignored = 0;
  eventfd_read(fd(), &ignored);
}

void Waker::wait_until(Instant deadline) const {
  pollfd event{fd(), POLLIN, 0};
  ::poll(&event, 1, poll_timeout_ms(deadline));
  clear();
}

int poll_timeout_ms(Instant deadline) {
  const Micros wait = std::clamp<Micros>(deadline - monotonic_now(), 0, kDay);
  return static_cast<int>((wait + kMillisecond - 1) / kMillisecond);
}

}  // namespace weir::net
