#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/time.h"

namespace weir::mesh {

// A thread that repeats one step. Declare it after all that the step uses.
class Worker {
 public:
  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop(); }

  // The step returns how long to rest, unless woken.
  void start(const char* name, std::function<Micros()> step);
  // A wake during a step is kept for the rest that follows it.
  void wake();
  // Lets several workers wind down at once.
  void ask_to_stop();
  // Waits for a running step.
  void stop();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace weir::mesh
