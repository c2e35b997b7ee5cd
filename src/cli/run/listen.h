#pragma once

#include "net/waker.h"
#include "udp/sources.h"

namespace weir::cli {

// Reads udp() sources in real time, with no server.
class Listener {
 public:
  explicit Listener(dataflow::Engine& engine);

  Result<void> check(const plan::Plan& plan) const { return sources_.check(plan); }
  // Until SIGINT or SIGTERM, or until `after_batch` gives false.
  Result<void> run(const std::function<Result<bool>()>& after_batch);

 private:
  void deliver();

  dataflow::Engine& engine_;
  net::Waker waker_;
  udp::Sources sources_;
};

}  // namespace weir::cli
