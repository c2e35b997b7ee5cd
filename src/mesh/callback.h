#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "mesh/network.h"

namespace weir::mesh {

// A function that other threads call one at a time, until it is cancelled.
template <typename... Arguments>
class Callback {
 public:
  explicit Callback(std::function<void(Arguments...)> function) : function_(std::move(function)) {}

  void operator()(Arguments... arguments) {
    const std::lock_guard lock(mutex_);
    if (!cancelled_) function_(arguments...);
  }
  // Waits for a call on another thread.
  void cancel() {
    const std::lock_guard lock(mutex_);
    cancelled_ = true;
  }

 private:
  std::recursive_mutex mutex_;
  bool cancelled_ = false;
  std::function<void(Arguments...)> function_;
};

inline std::unique_ptr<Listening> listening_until(std::function<void()> end) {
  struct Ending final : Listening {
    ~Ending() override { end(); }
    std::function<void()> end;
  };
  auto ending = std::make_unique<Ending>();
  ending->end = std::move(end);
  return ending;
}

}  // namespace weir::mesh
