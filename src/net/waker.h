#pragma once

#include "base/file.h"
#include "base/time.h"

namespace weir::net {

// Lets any thread, or a signal handler, end another thread's wait. A wake with nobody waiting is kept.
class Waker {
 public:
  Waker();

  void wake() const;
  // Returns when woken or at the deadline, and clears the wake.
  void wait_until(Instant deadline) const;

  // For a caller's own poll(): readable from wake() until clear().
  int fd() const { return event_.get(); }
  void clear() const;

 private:
  Descriptor event_;
};

// What poll() should be given to wait until `deadline`, rounded up.
int poll_timeout_ms(Instant deadline);

}  // namespace weir::net
