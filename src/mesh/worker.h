#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/result.h"
#include "base/time.h"

namespace weir::mesh {

// A thread that may wait for NATS. Declare it after all that it uses, and start it in one of two ways.
class Worker {
 public:
  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop(); }

  // Repeats the step, which returns how long to rest, unless woken.
  void start(const char* name, std::function<Micros()> step);
  // Calls `run` again after each failure, with a back-off, until it succeeds.
  void keep_trying(const std::string& name, std::function<Result<>()> run);
  // A wake while it works is kept for its next rest.
  void wake();
  // Lets several workers wind down at once.
  void ask_to_stop();
  // Waits for the thread to end.
  void stop();

  const std::atomic<bool>& stopping() const { return stopping_; }
  bool finished() const { return finished_; }
  // Why `run` last failed, until it says that it has recovered.
  std::string trouble() const;
  void set_trouble(std::string trouble);

  // On the thread itself. Only the first returns early when woken.
  void wait_until(Timestamp time);
  void sleep(Micros duration);

 private:
  void launch(const char* name, std::function<void()> work);
  void rest(Micros longest);

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = false;
  std::string trouble_;
  std::atomic<bool> stopping_ = false, finished_ = false;
  std::thread thread_;
};

}  // namespace weir::mesh
