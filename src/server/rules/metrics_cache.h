#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "base/metrics.h"
#include "base/time.h"

namespace weir::server {

// The rules' metrics as their thread last gave them, so that a scrape is answered even while that is stuck.
class MetricsCache {
 public:
  // `ask` must bring about a store(). The answer is waited for briefly, and not again if it is overdue.
  void write(MetricsWriter& out, const std::function<void()>& ask) {
    std::unique_lock lock(mutex_);
    if (!std::exchange(asked_, true)) {
      ask();
      stored_.wait_for(lock, kPatience, [this] { return !asked_; });
    }
    out.append(metrics_);
    out.gauge("weir_rule_metrics_age_seconds",
              "0, or how old the rules' figures are while their thread is busy.",
              asked_ ? static_cast<double>(monotonic_now() - time_) / kSecond : 0);
  }

  void store(MetricsWriter metrics) {
    const std::lock_guard lock(mutex_);
    metrics_ = std::move(metrics);
    time_ = monotonic_now();
    asked_ = false;
    stored_.notify_all();
  }

 private:
  static constexpr std::chrono::milliseconds kPatience{500};

  std::mutex mutex_;
  std::condition_variable stored_;
  MetricsWriter metrics_;
  Instant time_ = 0;
  bool asked_ = false;
};

}  // namespace weir::server
