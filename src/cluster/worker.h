#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <thread>

#include "base/result.h"
#include "base/time.h"

namespace weir::cluster {

// A thread that may wait for NATS. Make it the last member of whatever it runs.
class Worker {
 public:
  ~Worker();

  // After a failure `run` is called again, with a back-off, until it succeeds or the worker is stopped.
  void start(const std::string& name, std::function<Result<>()> run);
  void stop();
  void join();
  void wake();

  const std::atomic<bool>& stopping() const { return stopping_; }
  bool finished() const { return finished_; }
  // Why `run` last failed, until it says that it has recovered.
  std::string trouble() const;
  void set_trouble(std::string trouble);

  // On the thread itself. wait_until() also returns once woken.
  void wait_until(Timestamp time);
  void sleep(Micros duration);

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = false;
  std::string trouble_;
  std::atomic<bool> stopping_ = false, finished_ = false;
  std::thread thread_;
};

}  // namespace weir::cluster
