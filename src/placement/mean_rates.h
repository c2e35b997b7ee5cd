#pragma once

#include <algorithm>
#include <deque>
#include <map>

#include "placement/placer.h"

namespace weir::placement {

// Smooths the rates that are measured each round, so that an operator does not chase bursts.
class MeanRates {
 public:
  // The plain mean at first, and later one that forgets over about this many rounds.
  explicit MeanRates(double memory) : memory_(memory) {}

  void add(std::span<const Flow> flows) {
    recent_.emplace_back(flows.begin(), flows.end());
    if (recent_.size() > kSpan) recent_.pop_front();
    if (recent_.size() < kSpan) return;
    const double weight = 1 / std::min(++rounds_, memory_);
    for (auto& [node, rate] : rates_) rate *= 1 - weight;
    for (const std::vector<Flow>& round : recent_) {
      for (const Flow& flow : round) rates_[flow.node] += weight * flow.rate / kSpan;
    }
    const double negligible = std::max(0.01, total() / 1000);
    std::erase_if(rates_, [&](const auto& entry) { return entry.second < negligible; });
  }
  bool is_empty() const { return rounds_ == 0; }
  bool is_warm() const { return rounds_ >= memory_ / 5; }

  double total() const {
    double sum = 0;
    for (const auto& [node, rate] : rates_) sum += rate;
    return sum;
  }
  std::vector<Flow> flows() const {
    std::vector<Flow> flows;
    for (const auto& [node, rate] : rates_) flows.push_back({node, rate});
    return flows;
  }

 private:
  // Summaries may come only this often, so rates are first taken over as many rounds.
  static constexpr std::size_t kSpan = 5;

  std::deque<std::vector<Flow>> recent_;
  double memory_;
  double rounds_ = 0;
  std::map<NodeId, double> rates_;
};

}  // namespace weir::placement
