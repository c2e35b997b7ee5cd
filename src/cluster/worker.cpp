#include "cluster/worker.h"

#include <pthread.h>

#include <algorithm>

#include "base/log.h"

namespace weir::cluster {
namespace {
constexpr Micros kFirstRetry = 50 * kMillisecond, kLongestRetry = 400 * kMillisecond;
constexpr Micros kWorthSaying = 10 * kSecond;
}  // namespace

Worker::~Worker() { join(); }

void Worker::start(const std::string& name, std::function<Result<>()> run) {
  thread_ = std::thread([this, name, run = std::move(run)] {
    pthread_setname_np(pthread_self(), "weir-cluster");
    std::string said;
    for (Micros delay = kFirstRetry; !stopping_; delay = std::min(2 * delay, kLongestRetry)) {
      const Instant began = monotonic_now();
      const Result<> outcome = run();
      if (outcome || stopping_) break;
      if (monotonic_now() - began > kWorthSaying) delay = kFirstRetry;
      set_trouble(outcome.error().message);
      if (delay == kLongestRetry && std::exchange(said, outcome.error().message) != outcome.error().message)
        log::warning("{}: {}", name, said);
      sleep(delay);
    }
    finished_ = true;
  });
}

void Worker::stop() {
  stopping_ = true;
  wake();
}

void Worker::join() {
  stop();
  if (thread_.joinable()) thread_.join();
}

void Worker::wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  changed_.notify_one();
}

std::string Worker::trouble() const {
  const std::lock_guard lock(mutex_);
  return trouble_;
}

void Worker::set_trouble(std::string trouble) {
  const std::lock_guard lock(mutex_);
  trouble_ = std::move(trouble);
}

void Worker::wait_until(Timestamp time) {
  const Timestamp now = wall_now();
  std::unique_lock lock(mutex_);
  if (time > now)
    changed_.wait_for(lock, std::chrono::microseconds(std::min(time - now, kMinute)),
                      [this] { return woken_ || stopping_; });
  woken_ = false;
}

void Worker::sleep(Micros duration) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::microseconds(duration), [this] { return stopping_.load(); });
}

}  // namespace weir::cluster
