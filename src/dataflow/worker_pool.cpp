#include "dataflow/worker_pool.h"

#include <pthread.h>

#include <algorithm>

namespace weir::dataflow {

WorkerPool::~WorkerPool() {
  for (Worker& worker : workers_) {
    if (!worker.thread.joinable()) continue;
    {
      const std::lock_guard lock(worker.mutex);
      worker.stopping = true;
    }
    worker.wake.notify_one();
    worker.thread.join();
  }
}

std::size_t WorkerPool::lease() {
  const auto least = std::min_element(workers_.begin(), workers_.end(),
                                      [](const Worker& a, const Worker& b) { return a.leases < b.leases; });
  ++least->leases;
  return static_cast<std::size_t>(least - workers_.begin());
}

void WorkerPool::post(std::size_t index, std::function<void(operators::Turn&)> task) {
  Worker& worker = workers_[index];
  {
    const std::lock_guard lock(worker.mutex);
    worker.tasks.push_back(std::move(task));
  }
  worker.wake.notify_one();
  if (worker.thread.joinable()) return;
  worker.thread = std::thread([this, &worker] { run(worker); });
  pthread_setname_np(worker.thread.native_handle(), "weir-replica");
}

void WorkerPool::run(Worker& worker) const {
  operators::Turn turn;
  std::unique_lock lock(worker.mutex);
  while (true) {
    worker.wake.wait(lock, [&] { return worker.stopping || !worker.tasks.empty(); });
    if (worker.tasks.empty()) return;
    std::function<void(operators::Turn&)> task = std::move(worker.tasks.front());
    worker.tasks.pop_front();
    lock.unlock();
    std::exchange(task, nullptr)(turn);
    turn.arena.reset();
    on_progress_();
    lock.lock();
  }
}

std::int64_t WorkerPool::now_ns() const {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace weir::dataflow
