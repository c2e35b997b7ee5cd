#include "dataflow/chunk_pipeline.h"

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace weir::dataflow {
namespace {

class Pipeline {
 public:
  Pipeline(const Stages& stages, std::size_t slots) : stages_(stages), prepared_(slots) {}

  // One thread does all the consuming, so that the operators' state stays in its cache.
  void lead() {
    std::unique_lock lock(mutex_);
    while (!stopped_ && !(ended_ && consumed_ == read_)) {
      if (prepared_[consumed_ % prepared_.size()]) {
        consume(lock);
      } else if (can_read()) {
        read_and_prepare(lock);
      } else {
        for_leader_.wait(lock);
      }
    }
    for_helpers_.notify_all();
  }
  void help() {
    std::unique_lock lock(mutex_);
    while (!stopped_ && !ended_) {
      if (can_read()) {
        read_and_prepare(lock);
      } else {
        for_helpers_.wait(lock);
      }
    }
  }
  Result<void> outcome() const { return outcome_; }

 private:
  bool can_read() const { return !reading_ && !ended_ && read_ - consumed_ < prepared_.size(); }

  void consume(std::unique_lock<std::mutex>& lock) {
    const std::size_t slot = consumed_ % prepared_.size();
    lock.unlock();
    const Result<bool> more = stages_.consume(slot);
    lock.lock();
    prepared_[slot] = false;
    ++consumed_;
    if (!more) outcome_ = Failure(more.error());
    stopped_ = !more.value_or(false);
    // Waking a thread is dear, so it waits until there are several slots to fill.
    if (read_ - consumed_ <= prepared_.size() / 2) for_helpers_.notify_one();
  }

  void read_and_prepare(std::unique_lock<std::mutex>& lock) {
    const std::size_t slot = read_ % prepared_.size();
    reading_ = true;
    lock.unlock();
    const Result<bool> more = stages_.read(slot);
    lock.lock();
    reading_ = false;
    if (!more) outcome_ = Failure(more.error());
    ended_ = !more.value_or(false);
    for_leader_.notify_one();
    if (ended_) return;
    ++read_;
    for_helpers_.notify_one();
    lock.unlock();
    stages_.prepare(slot);
    lock.lock();
    prepared_[slot] = true;
    for_leader_.notify_one();
  }

  const Stages& stages_;
  std::mutex mutex_;
  std::condition_variable for_leader_, for_helpers_;
  std::vector<bool> prepared_;
  std::uint64_t read_ = 0, consumed_ = 0;
  bool reading_ = false, ended_ = false, stopped_ = false;
  Result<void> outcome_;
};

}  // namespace

std::size_t slots_for(std::size_t threads) { return threads == 1 ? 1 : 2 * threads + 6; }

Result<void> run_stages(const Stages& stages, std::size_t threads) {
  Pipeline pipeline(stages, slots_for(threads));
  {
    std::vector<std::jthread> helpers;
    for (std::size_t i = 1; i < threads; ++i) helpers.emplace_back([&] { pipeline.help(); });
    pipeline.lead();
  }
  return pipeline.outcome();
}

}  // namespace weir::dataflow
