#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "operators/replicas/workers.h"

namespace weir::dataflow {

// The threads that all rules' replicas share. Each starts with its first task, and sleeps when it has none.
class WorkerPool final : public operators::Workers {
 public:
  // `on_progress` is called on a worker, after each task.
  WorkerPool(std::size_t threads, std::function<void()> on_progress)
      : on_progress_(std::move(on_progress)), workers_(threads) {}
  ~WorkerPool() override;

  std::size_t size() const { return workers_.size(); }
  std::size_t lease() override;
  void give_back(std::size_t worker) override { --workers_[worker].leases; }
  void post(std::size_t worker, std::function<void(operators::Turn&)> task) override;
  std::int64_t now_ns() const override;
  Micros age_of(Timestamp arrival) const override { return std::max<Micros>(0, wall_now() - arrival); }

 private:
  struct Worker {
    std::size_t leases = 0;
    std::mutex mutex;
    std::condition_variable wake;
    std::deque<std::function<void(operators::Turn&)>> tasks;
    bool stopping = false;
    std::thread thread;
  };
  void run(Worker& worker) const;

  std::function<void()> on_progress_;
  std::vector<Worker> workers_;
};

}  // namespace weir::dataflow
