#include "elastic/simulation/workload.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/sample_sums.h"
#include "elastic/measurement.h"

namespace weir::elastic {
namespace {

constexpr std::size_t kQuantiles = 1 << 11, kGroupQuantiles = 1 << 14;

std::uint64_t split_mix(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

double normal_quantile(double probability) {
  double low = -8, high = 8;
  while (high - low > 1e-6) {
    const double middle = (low + high) / 2;
    (std::erfc(-middle / std::sqrt(2)) / 2 < probability ? low : high) = middle;
  }
  return low;
}

template <typename Quantile>
std::vector<float> tabulate(double mean, Quantile quantile) {
  std::vector<float> table;
  for (std::size_t i = 0; i < kQuantiles; ++i)
    table.push_back(static_cast<float>(quantile((i + 0.5) / kQuantiles)));
  const double scale = mean * kQuantiles / std::accumulate(table.begin(), table.end(), 0.0);
  for (float& value : table) value = static_cast<float>(value * scale);
  return table;
}

std::vector<std::uint8_t> tabulate_groups(std::span<const double> keys) {
  std::vector<double> weights(kSimulatedGroups, keys.empty() ? 1 : 0);
  std::uint64_t hash_state = 0;
  for (const double frequency : keys) weights[split_mix(hash_state) % kSimulatedGroups] += frequency;
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  std::vector<std::uint8_t> table;
  for (std::size_t i = 0; i < kGroupQuantiles; ++i) {
    const auto found = std::ranges::lower_bound(weights, (i + 0.5) / kGroupQuantiles * weights.back());
    table.push_back(static_cast<std::uint8_t>(found - weights.begin()));
  }
  return table;
}

// The Pollaczek-Khinchine formula, which is exact for these queues, solved for the rate.
double rate_that_meets_target(const Scenario& scenario) {
  const double wait = scenario.target_in_service_times - 1;
  const double variability = (1 + scenario.service_deviation * scenario.service_deviation) / 2;
  return wait / (wait + variability) / scenario.service_time;
}

}  // namespace

Workload::Workload(const Scenario& scenario)
    : seed_(scenario.seed),
      replica_capacity_(rate_that_meets_target(scenario)),
      groups_(tabulate_groups(scenario.keys)) {
  const double sigma = std::sqrt(std::log1p(scenario.service_deviation * scenario.service_deviation));
  gaps_ = tabulate(1, [](double p) { return -std::log1p(-p); });
  services_ = tabulate(scenario.service_time, [&](double p) { return std::exp(sigma * normal_quantile(p)); });

  // Halfway between what one replica fewer can take and what these can.
  const double peak_rate =
      scenario.peak_rate > 0 ? scenario.peak_rate : (scenario.peak_replicas - 0.5) * replica_capacity_;
  const double peak = std::ranges::max(scenario.trace);
  for (const double rate : scenario.trace) steps_.push_back({peak > 0 ? rate / peak * peak_rate : 0});
  count_arrivals();
}

void Workload::count_arrivals() {
  Source source(*this);
  SimulatedRow row = source.next();
  double previous = 0, end = 0;
  for (Step& step : steps_) {
    SampleSums gaps;
    for (end += 1; row.arrival < end; row = source.next()) {
      gaps.add(row.arrival - previous);
      previous = row.arrival;
    }
    step.arrivals = gaps.count;
    step.gap_variation = gaps.variation();
  }
}

int Workload::replicas_needed(double rate) const {
  return std::max(1, static_cast<int>(std::ceil(rate / replica_capacity_)));
}

SimulatedRow Workload::Source::next() {
  const std::uint64_t bits = split_mix(random_);
  const std::vector<Step>& steps = workload_.steps_;
  expected_ += workload_.gaps_[bits % kQuantiles];
  for (; step_ < steps.size() && expected_ >= steps[step_].rate; ++step_) expected_ -= steps[step_].rate;
  if (step_ == steps.size()) return {std::numeric_limits<double>::infinity()};
  return {static_cast<double>(step_) + expected_ / steps[step_].rate,
          workload_.services_[(bits >> 16) % kQuantiles], workload_.groups_[(bits >> 32) % kGroupQuantiles]};
}

}  // namespace weir::elastic
