#pragma once

#include "cluster/context.h"
#include "cluster/flowgraph.h"
#include "cluster/status.h"
#include "mesh/worker.h"

namespace weir::cluster {

// What a node's supervisor keeps running: a Spec that may change, and a thread that works to it.
template <typename Spec>
class Job {
 public:
  virtual ~Job() = default;

  void update(Spec spec) {
    {
      const std::lock_guard lock(mutex_);
      spec_ = std::make_shared<const Spec>(std::move(spec));
    }
    worker.wake();
  }
  std::shared_ptr<const Spec> spec() const {
    const std::lock_guard lock(mutex_);
    return spec_;
  }

  void set_status(WorkStatus status) {
    const std::lock_guard lock(mutex_);
    status_ = std::move(status);
  }
  WorkStatus status() const {
    const std::lock_guard lock(mutex_);
    WorkStatus status = status_;
    status.trouble = worker.trouble();
    return status;
  }
  // It has its log, or whatever else it needs before it can work.
  std::atomic<bool> ready = false;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Spec> spec_;
  WorkStatus status_;

 public:
  mesh::Worker worker;
};

// Takes over the instance's log, recovers its state, and runs it until it is stopped or has sealed its log.
std::unique_ptr<Job<InstanceSpec>> start_instance(Context& context, InstanceSpec spec);

}  // namespace weir::cluster
