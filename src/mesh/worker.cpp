#include "mesh/worker.h"

#include <pthread.h>

#include <algorithm>

namespace weir::mesh {

void Worker::start(const char* name, std::function<Micros()> step) {
  thread_ = std::thread([this, name, step = std::move(step)] {
    pthread_setname_np(pthread_self(), name);
    for (std::unique_lock lock(mutex_); !stopping_;) {
      woken_ = false;
      lock.unlock();
      const std::chrono::microseconds rest(std::min(step(), kHour));
      lock.lock();
      if (rest.count() > 0) changed_.wait_for(lock, rest, [this] { return woken_ || stopping_; });
    }
  });
}

void Worker::wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  changed_.notify_one();
}

void Worker::ask_to_stop() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  changed_.notify_one();
}

void Worker::stop() {
  ask_to_stop();
  if (thread_.joinable()) thread_.join();
}

}  // namespace weir::mesh
