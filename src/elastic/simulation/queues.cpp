#include "elastic/simulation/queues.h"

#include <algorithm>

namespace weir::elastic {
namespace {

constexpr double kQueueRows = 256;  // A replica's queue is full at this many mean service times.

}  // namespace

Queues::Queues(const Scenario& scenario, const Workload& workload, int replicas)
    : scenario_(scenario),
      workload_(workload),
      source_(workload),
      next_(source_.next()),
      free_at_(scenario.controller.max_replicas),
      state_arrives_(kSimulatedGroups) {
  measurement_.replicas = replicas;
  measurement_.frequency = scenario.controller.states.back().frequency;
  for (int group = 0; group < kSimulatedGroups; ++group)
    measurement_.groups.push_back({.owner = group % replicas});
}

inline void Queues::serve(const SimulatedRow& row, double now) {
  GroupLoad& group = measurement_.groups[row.group];
  const double service = row.service * slowdown_;
  double& free_at = free_at_[group.owner];
  free_at = std::max(free_at, now) + service;
  latency_sum_ += free_at - row.arrival;
  services_.add(service);
  group.rows += 1;
  group.busy += service;
}

void Queues::release_parked(double now) {
  for (; !parked_.empty() && parked_.top().until <= now; parked_.pop())
    serve(parked_.top().row, parked_.top().until);
}

const Measurement& Queues::step() {
  const Workload::Step& offered = workload_.steps()[steps_];
  const auto end = static_cast<double>(++steps_);
  const double queue_limit = kQueueRows * scenario_.service_time * slowdown_;
  for (GroupLoad& group : measurement_.groups) group.rows = group.busy = 0;
  services_ = {};
  latency_sum_ = blocked_ = 0;

  for (; next_.arrival < end && splitter_time_ < end; next_ = source_.next()) {
    splitter_time_ = std::max(splitter_time_, next_.arrival);
    const double room_at = free_at_[measurement_.groups[next_.group].owner] - queue_limit;
    if (room_at > splitter_time_) {
      blocked_ += std::min(room_at, end) - splitter_time_;
      splitter_time_ = std::min(room_at, end);
      if (room_at >= end) break;
    }
    if (!parked_.empty()) release_parked(splitter_time_);
    if (state_arrives_[next_.group] > splitter_time_) {
      parked_.push({state_arrives_[next_.group], next_});
    } else {
      serve(next_, splitter_time_);
    }
  }
  release_parked(end);
  splitter_time_ = end;

  unqueued_ += offered.arrivals - services_.count;
  measurement_.arrivals = offered.arrivals;
  measurement_.gap_variation = offered.gap_variation;
  measurement_.service_variation = services_.variation();
  measurement_.latency = services_.count > 0 ? latency_sum_ / services_.count : 0;
  measurement_.backlog = unqueued_;
  for (const double free_at : free_at_)
    measurement_.backlog += std::max(0.0, free_at - end) / (scenario_.service_time * slowdown_);
  return measurement_;
}

void Queues::apply(const Decision& decision) {
  for (const Move& move : decision.moves) {
    // The state leaves once the old owner has worked through what it was already sent.
    int& owner = measurement_.groups[move.group].owner;
    double& arrives = state_arrives_[move.group];
    arrives = std::max({splitter_time_, free_at_[owner], arrives}) + scenario_.move_time;
    owner = move.to;
  }
  measurement_.replicas = decision.replicas;
  measurement_.frequency = decision.frequency;
  slowdown_ = scenario_.controller.states.back().frequency / decision.frequency;
}

}  // namespace weir::elastic
