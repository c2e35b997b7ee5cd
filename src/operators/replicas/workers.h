#pragma once

#include <functional>

#include "operators/core/operator.h"

namespace weir::operators {

// The threads that replicas run on. All but now() are called from the thread that runs the plans.
class Workers {
 public:
  virtual ~Workers() = default;

  // The worker with the fewest replicas.
  virtual std::size_t lease() = 0;
  virtual void give_back(std::size_t worker) = 0;
  // A worker does its tasks in order, and after each lets the plans' thread know.
  virtual void post(std::size_t worker, std::function<void(Turn&)> task) = 0;

  // For measuring only: no result depends on them.
  virtual std::int64_t now_ns() const = 0;
  virtual Micros age_of(Timestamp arrival) const = 0;
};

}  // namespace weir::operators
