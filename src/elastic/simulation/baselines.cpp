#include "elastic/simulation/baselines.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace weir::elastic {
namespace {

class Congestion {
 public:
  explicit Congestion(int max_replicas) : levels_(max_replicas + 2) {}

  int operator()(const Period& period) {
    const int now = period.replicas;
    const bool congested = period.blocked > 0.1;
    if (load_changed(period, congested)) std::ranges::fill(levels_, std::nullopt);
    if (!levels_[now]) levels_[now] = Level{congested, period.throughput};
    if (congested) {
      // A level that kept up handled only what was offered, which says nothing of its speed.
      const bool no_faster = levels_[now + 1] && levels_[now + 1]->congested &&
                             levels_[now + 1]->throughput <= period.throughput;
      return no_faster ? now : now + 1;
    }
    return levels_[now - 1] && levels_[now - 1]->congested ? now : now - 1;
  }

 private:
  struct Level {
    bool congested = false;
    double throughput = 0;
  };

  // The level no longer behaves as it did: throughput is off by more than half a replica's.
  bool load_changed(const Period& period, bool congested) const {
    const std::optional<Level>& known = levels_[period.replicas];
    if (!known) return false;
    return known->congested != congested ||
           std::abs(period.throughput - known->throughput) > 0.5 * known->throughput / period.replicas;
  }

  std::vector<std::optional<Level>> levels_;
};

}  // namespace

Baseline threshold_rules(double target) {
  return {
      4, [target](const Period& period) {
        return period.replicas + (period.latency > 1.1 * target ? 1 : period.latency < 0.7 * target ? -1 : 0);
      }};
}

Baseline congestion(int max_replicas) { return {4, Congestion(max_replicas)}; }

Baseline ds2() {
  return {4, [](const Period& period) {
            return period.throughput > 0
                       ? static_cast<int>(std::ceil(period.rate * period.busy / period.throughput))
                       : 1;
          }};
}

Baseline headroom(const Workload& workload) {
  return {1, [&workload](const Period& period) {
            const auto needed = [&](double factor) { return workload.replicas_needed(factor * period.rate); };
            return needed(1.06) > period.replicas || needed(1.5) < period.replicas ? needed(1.25)
                                                                                   : period.replicas;
          }};
}

Baseline peak(int max_replicas) {
  return {1, [max_replicas](const Period&) { return max_replicas; }};
}

}  // namespace weir::elastic
