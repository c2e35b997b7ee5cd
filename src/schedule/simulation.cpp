#include "schedule/simulation.h"

#include <algorithm>
#include <cmath>
#include <queue>
#include <random>

#include "schedule/cost_estimate.h"

namespace weir::schedule {
namespace {

constexpr double kNanosPerSecond = 1e9;

double total_rate(const Experiment& experiment) {
  double rate = 0;
  for (const Traffic& traffic : experiment.channels) rate += traffic.per_second;
  return rate;
}

class Simulation {
 public:
  explicit Simulation(const Experiment& experiment)
      : experiment_(experiment),
        scheduler_(experiment.cores, experiment.policy),
        random_(experiment.seed),
        channels_(experiment.channels.size()),
        outcomes_(experiment.channels.size()) {
    for (std::size_t core = 0; core < experiment.cores; ++core) idle_.push_back(core);
  }

  std::vector<Outcome> run() {
    const double rate = total_rate(experiment_);
    Nanos arrival = 0;
    for (std::uint64_t i = 0; i < experiment_.messages; ++i) {
      arrival += static_cast<Nanos>(-std::log(1 - uniform()) / rate * kNanosPerSecond);
      run_until(arrival);
      now_ = arrival;
      arrive(choose_channel(uniform() * rate));
    }
    run_until(kNever);
    return outcomes_;
  }

 private:
  struct Job {
    Nanos cost;
    Nanos deadline;
    std::size_t tasks;
    std::size_t tasks_left;
  };
  struct Channel {
    CostEstimate estimate;
    std::deque<std::size_t> undelivered;
  };
  struct Running {
    Nanos end;
    std::size_t core;
    Task task;
    bool operator<(const Running& other) const { return end > other.end; }
  };

  // Not a standard distribution, whose numbers differ between libraries.
  double uniform() { return std::ldexp(static_cast<double>(random_() >> 11), -53); }

  std::uint8_t choose_channel(double point) const {
    std::uint8_t channel = 0;
    while (channel + 1U < channels_.size() && (point -= experiment_.channels[channel].per_second) >= 0)
      ++channel;
    return channel;
  }

  void arrive(std::uint8_t channel) {
    const Traffic& traffic = experiment_.channels[channel];
    const auto cost = static_cast<Nanos>(static_cast<double>(traffic.cost) * (0.8 + 0.4 * uniform()));
    CostEstimate& estimate = channels_[channel].estimate;
    if (estimate.value() == 0) estimate.learn(cost);
    const Nanos deadline = traffic.deadline == kNever ? kNever : now_ + traffic.deadline;
    ++outcomes_[channel].messages;
    const std::size_t tasks =
        scheduler_.submit({jobs_.size(), channel, estimate.value(), deadline}, true, now_);
    if (tasks == 0) {
      ++outcomes_[channel].refused;
      return;
    }
    channels_[channel].undelivered.push_back(jobs_.size());
    jobs_.push_back({cost, deadline, tasks, tasks});
    for (; !idle_.empty() && start(idle_.back());) idle_.pop_back();
  }

  bool start(std::size_t core) {
    const std::optional<Task> task = scheduler_.next(core, now_);
    if (!task) return false;
    const Job& job = jobs_[task->job];
    running_.push({now_ + job.cost / static_cast<Nanos>(job.tasks), core, *task});
    return true;
  }

  void run_until(Nanos time) {
    while (!running_.empty() && running_.top().end <= time) {
      const Running done = running_.top();
      running_.pop();
      now_ = done.end;
      if (--jobs_[done.task.job].tasks_left == 0) deliver(done.task.channel);
      if (!start(done.core)) idle_.push_back(done.core);
    }
  }

  // In order of arrival, however the cores finish.
  void deliver(std::uint8_t id) {
    Channel& channel = channels_[id];
    for (; !channel.undelivered.empty(); channel.undelivered.pop_front()) {
      const Job& job = jobs_[channel.undelivered.front()];
      if (job.tasks_left > 0) return;
      channel.estimate.learn(job.cost);
      if (now_ > job.deadline) ++outcomes_[id].late;
    }
  }

  const Experiment& experiment_;
  Scheduler scheduler_;
  std::mt19937_64 random_;
  std::vector<Channel> channels_;
  std::vector<Outcome> outcomes_;
  std::vector<Job> jobs_;
  std::priority_queue<Running> running_;
  std::vector<std::size_t> idle_;
  Nanos now_ = 0;
};

}  // namespace

std::vector<Outcome> simulate(const Experiment& experiment) { return Simulation(experiment).run(); }

Outcome total(std::span<const Outcome> outcomes) {
  Outcome sum;
  for (const Outcome& each : outcomes)
    sum = {sum.messages + each.messages, sum.refused + each.refused, sum.late + each.late};
  return sum;
}

double capacity(const Experiment& experiment) {
  constexpr double kTolerated = 0.01, kLeastLoad = 0.001, kPrecision = 1.02;
  double busy_cores = 0;
  for (const Traffic& traffic : experiment.channels)
    busy_cores += traffic.per_second * static_cast<double>(traffic.cost) / kNanosPerSecond;
  const double to_saturate = static_cast<double>(experiment.cores) / busy_cores;
  const auto holds = [&](double load) {
    Experiment scaled = experiment;
    for (Traffic& traffic : scaled.channels) traffic.per_second *= load * to_saturate;
    return total(simulate(scaled)).failure_rate() < kTolerated;
  };
  if (!holds(kLeastLoad)) return 0;
  // Past a load of 1 a short run may hold, but only by leaving work undone.
  double low = kLeastLoad, high = 1;
  while (high / low > kPrecision) {
    const double middle = std::sqrt(low * high);
    (holds(middle) ? low : high) = middle;
  }
  return low * to_saturate * total_rate(experiment);
}

}  // namespace weir::schedule
