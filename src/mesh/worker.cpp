#include "mesh/worker.h"

#include <pthread.h>

#include <algorithm>

#include "base/log.h"

namespace weir::mesh {
namespace {
constexpr Micros kFirstRetry = 50 * kMillisecond, kLongestRetry = 400 * kMillisecond;
constexpr Micros kRunThatWorked = 10 * kSecond;
}  // namespace

void Worker::launch(const char* name, std::function<void()> work) {
  thread_ = std::thread([this, name, work = std::move(work)] {
    pthread_setname_np(pthread_self(), name);
    work();
    finished_ = true;
  });
}

void Worker::start(const char* name, std::function<Micros()> step) {
  launch(name, [this, step = std::move(step)] {
    while (!stopping_) rest(std::min(step(), kHour));
  });
}

void Worker::keep_trying(const std::string& name, std::function<Result<>()> run) {
  launch("weir-cluster", [this, name, run = std::move(run)] {
    std::string said;
    for (Micros delay = kFirstRetry; !stopping_; delay = std::min(2 * delay, kLongestRetry)) {
      const Instant began = monotonic_now();
      const Result<> outcome = run();
      if (outcome || stopping_) break;
      if (monotonic_now() - began > kRunThatWorked) delay = kFirstRetry;
      set_trouble(outcome.error().message);
      if (delay == kLongestRetry && std::exchange(said, outcome.error().message) != outcome.error().message)
        log::warning("{}: {}", name, said);
      sleep(delay);
    }
  });
}

void Worker::wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  changed_.notify_one();
}

void Worker::ask_to_stop() {
  stopping_ = true;
  wake();
}

void Worker::stop() {
  ask_to_stop();
  if (thread_.joinable()) thread_.join();
}

std::string Worker::trouble() const {
  const std::lock_guard lock(mutex_);
  return trouble_;
}

void Worker::set_trouble(std::string trouble) {
  const std::lock_guard lock(mutex_);
  trouble_ = std::move(trouble);
}

void Worker::rest(Micros longest) {
  std::unique_lock lock(mutex_);
  if (longest > 0)
    changed_.wait_for(lock, std::chrono::microseconds(longest), [this] { return woken_ || stopping_; });
  woken_ = false;
}

// The wall clock may step, so it is looked at again each minute.
void Worker::wait_until(Timestamp time) {
  const Timestamp now = wall_now();
  rest(time > now ? std::min(time - now, kMinute) : 0);
}

void Worker::sleep(Micros duration) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::microseconds(duration), [this] { return stopping_.load(); });
}

}  // namespace weir::mesh
