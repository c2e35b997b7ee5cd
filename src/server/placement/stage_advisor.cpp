#include "server/placement/stage_advisor.h"

#include <algorithm>

#include "placement/decomposition.h"

namespace weir::server {
namespace {

using cluster::Advice;
using cluster::Surroundings;
using placement::Choice;
using placement::Demand;
using placement::Flow;
using placement::NodeId;
using placement::Verdict;

constexpr Micros kWorkPeriod = 250 * kMillisecond;
constexpr Micros kShortestAbsence = 3 * kSecond, kAbsence = 10 * kSecond, kForgetAfter = 10 * kMinute;
// A stage that keeps coming back is chasing bursts, so each return doubles the rounds that are averaged.
constexpr int kMemoryRounds = 5, kMostReturns = 6;
constexpr double kAssumedSelectivity = 0.125;
// Other threads fetch and commit for a stage. If it is rated too low, it flees its own load.
constexpr double kCostOverOwnThread = 2;
constexpr Micros kUntilLoadsShow = 20 * kSecond;
// The rules that run on this node alone wait while a rule is created.
constexpr std::chrono::milliseconds kLongestWeighing(500);

double bytes_in_flight(double usage) { return usage / 2 / 1000; }

const Flow& heaviest(const std::vector<Flow>& flows) {
  return *std::ranges::max_element(flows, {}, &Flow::rate);
}

}  // namespace

StageAdvisor::Stay::Stay(int returns, Instant now)
    : returns(returns),
      inputs(kMemoryRounds << returns),
      outputs(kMemoryRounds << returns),
      advice{.reason = "its rates are being measured"},
      began(now),
      reviewed(now) {}

StageAdvisor::StageAdvisor(mesh::Network& network, const PlacementConfig& config, LoadGauge load)
    : directory_(network), overlay_(network, directory_, std::move(load)), config_(config) {
  worker_.start("weir-placement", [this] { return work(); });
}

StageAdvisor::~StageAdvisor() { overlay_.stop(); }

void StageAdvisor::configure(const PlacementConfig& config) {
  const std::lock_guard lock(mutex_);
  config_ = config;
}

std::vector<Flow> StageAdvisor::flows_of(const std::vector<cluster::Traffic>& traffic) const {
  std::vector<Flow> flows;
  for (const auto& [name, rate] : traffic) {
    if (const std::optional<NodeId> node = directory_.find(name)) flows.push_back({*node, rate});
  }
  return flows;
}

Advice StageAdvisor::review(const Surroundings& stage, Timestamp) {
  const std::vector<Flow> inputs = flows_of(stage.inputs), outputs = flows_of(stage.outputs);
  const Instant now = monotonic_now();
  const std::lock_guard lock(mutex_);
  Stay& stay = stays_.try_emplace(stage.stage, 0, now).first->second;
  // A stage may put off a move, and is then reviewed again at once.
  if (now - stay.reviewed > (stay.left ? kShortestAbsence : kAbsence)) {
    const bool soon = stay.left && now - stay.began < (2 * kMinute << stay.returns);
    stay = Stay(soon ? std::min(stay.returns + 1, kMostReturns) : 0, now);
  }
  stay.inputs.add(inputs);
  stay.outputs.add(outputs);
  stay.state_bytes = static_cast<double>(stage.state_bytes);
  stay.load = std::lerp(stay.load, share_of_cores(kCostOverOwnThread * stage.cores), 1.0 / kMemoryRounds);
  stay.reviewed = now;

  Advice advice = stay.advice;
  if (config_.at_consumer) {
    const std::vector<Flow> consumers = stay.outputs.total() > 0 ? stay.outputs.flows() : outputs;
    const bool known = !consumers.empty() && directory_.is_up(heaviest(consumers).node);
    advice.host = known ? directory_.name(heaviest(consumers).node) : "";
    advice.reason = "at its consumer, as [placement] says";
  }
  if (advice.host.empty()) advice.host = stage.host;
  stay.left = advice.host != stage.host;
  stay.due = !stay.inputs.is_empty();
  return advice;
}

Advice StageAdvisor::place(const Surroundings& stage) {
  return {stage.host, "where it was created, until its rates are known"};
}

// Nothing has been measured yet, so the sources are taken to be equal. In doubt, it shares.
std::optional<std::size_t> StageAdvisor::reuse(const Surroundings& stage,
                                               const std::vector<std::string>& hosts) {
  if (const std::lock_guard lock(mutex_); !config_.reuse) return std::nullopt;
  Demand demand{flows_of(stage.inputs), flows_of(stage.outputs)};
  std::erase_if(demand.inputs, [&](const Flow& flow) { return !directory_.is_up(flow.node); });
  for (Flow& flow : demand.inputs) flow.rate = 1 / static_cast<double>(demand.inputs.size());
  for (Flow& flow : demand.outputs) flow.rate = kAssumedSelectivity;
  for (const std::string& host : hosts) {
    if (const std::optional<NodeId> node = directory_.find(host)) demand.equals.push_back(*node);
  }
  const std::lock_guard lock(weighing_mutex_);
  const auto is_done = [this](std::chrono::milliseconds wait) {
    return weighing_.wait_for(wait) == std::future_status::ready;
  };
  if (weighing_.valid() && !is_done({})) return 0;
  weighing_ = std::async(std::launch::async, [this, demand] { return placement::place(demand, overlay_); });
  const std::optional<Choice> choice = is_done(kLongestWeighing) ? weighing_.get() : std::nullopt;
  if (!choice) return 0;
  if (!choice->best.reuses) return std::nullopt;
  return std::ranges::find(hosts, directory_.name(choice->best.node)) - hosts.begin();
}

std::string StageAdvisor::decompose(const Surroundings& head) {
  const std::vector<Flow> outputs = flows_of(head.outputs);
  const std::lock_guard lock(mutex_);
  if (outputs.empty() || config_.at_consumer || !config_.decompose) return {};
  Head& known = heads_[head.stage];
  known.target = heaviest(outputs).node;
  known.reviewed = monotonic_now();
  known.due = true;
  // However near its consumer is, every row would be written to each replica of the head's log.
  constexpr double kHeavyBytesPerSecond = 256'000;
  const bool is_heavy = head.outputs.front().bytes_per_second > kHeavyBytesPerSecond;
  return known.reason.empty() && is_heavy ? "its rows would cost more to store than to sum up" : known.reason;
}

Micros StageAdvisor::work() {
  std::vector<std::string> stages, heads;
  {
    const Instant now = monotonic_now();
    const std::lock_guard lock(mutex_);
    std::erase_if(stays_, [&](const auto& entry) { return now - entry.second.reviewed > kForgetAfter; });
    std::erase_if(heads_, [&](const auto& entry) { return now - entry.second.reviewed > kForgetAfter; });
    for (auto& [stage, stay] : stays_) {
      if (std::exchange(stay.due, false)) stages.push_back(stage);
    }
    for (auto& [stage, head] : heads_) {
      if (std::exchange(head.due, false)) heads.push_back(stage);
    }
  }
  for (const std::string& stage : heads) judge_head(stage);
  for (const std::string& stage : stages) run_round(stage);
  return kWorkPeriod;
}

void StageAdvisor::judge_head(const std::string& stage) {
  std::unique_lock lock(mutex_);
  Head& head = heads_.at(stage);
  const NodeId target = head.target;
  lock.unlock();
  const auto round_trips = overlay_.probe(Directory::kSelf, {&target, 1});
  const std::optional<placement::View> host = overlay_.view(target);
  if (!round_trips || !host) return;
  const double round_trip = round_trips->front(), load = host->self.load;
  const std::string name = directory_.name(target);

  lock.lock();
  const bool summarising = !head.reason.empty();
  if (target == Directory::kSelf || !placement::is_worth_summarising(round_trip, load, summarising)) {
    head.reason.clear();
  } else if (round_trip < placement::load_distance(load)) {
    head.reason = fmt::format("it sends summaries, since {} is {:.0f}% busy", name, 100 * load);
  } else {
    head.reason =
        fmt::format("it sends summaries, since {} is a round trip of {:.0f} ms away", name, round_trip);
  }
}

double StageAdvisor::load_shed_by_others(const Stay& stay, Instant now) const {
  double load = 0;
  for (const auto& [stage, other] : stays_) {
    if (&other != &stay && other.told_to_move > now - kUntilLoadsShow) load += other.load;
  }
  return load;
}

void StageAdvisor::run_round(const std::string& stage) {
  const double load = overlay_.own_view().self.load;
  std::unique_lock lock(mutex_);
  Stay& stay = stays_.at(stage);
  const Instant began = stay.began;
  if (stay.inputs.total() == 0) {
    stay.migration = {};
    stay.advice = {{}, "no rows are flowing", 0, 0};
    return;
  }
  const Demand demand{.inputs = stay.inputs.flows(),
                      .outputs = stay.outputs.flows(),
                      .host = Directory::kSelf,
                      .load = std::min(load, stay.load),
                      .shed = load_shed_by_others(stay, monotonic_now())};
  lock.unlock();
  const std::optional<Choice> choice = placement::place(demand, overlay_);
  lock.lock();
  if (stay.began != began) return;
  if (!stay.inputs.is_warm() || config_.at_consumer) stay.migration = {};
  const Verdict verdict = stay.migration.consider(choice, stay.state_bytes);
  if (verdict == Verdict::kMove) stay.told_to_move = monotonic_now();
  stay.advice = advise(demand, choice, verdict);
  if (verdict == Verdict::kMove && placement::load_distance(load) > placement::kLeastShortening)
    stay.advice.reason += fmt::format("; {} was {:.0f}% busy", directory_.name(Directory::kSelf), 100 * load);
}

Advice StageAdvisor::advise(const Demand& demand, const std::optional<Choice>& choice,
                            Verdict verdict) const {
  if (!choice) return {.reason = "it stays while a node that it exchanges rows with is silent"};
  const std::string best = directory_.name(choice->best.node), here = directory_.name(Directory::kSelf);
  const placement::Offer& offer =
      verdict == Verdict::kMove ? choice->best : choice->present.value_or(choice->best);
  Advice advice{verdict == Verdict::kMove ? best : here,
                {},
                bytes_in_flight(offer.predicted),
                bytes_in_flight(offer.usage)};
  if (!choice->present) {
    advice.reason = fmt::format("{} reaches all its inputs and outputs, and {} does not", best, here);
    return advice;
  }
  const double gain = 100 * (1 - choice->best.cost / std::max(1e-9, choice->present->cost));
  const Flow& source = heaviest(demand.inputs);
  const std::string largest =
      fmt::format("its largest input is {:.0f} B/s from {}", source.rate, directory_.name(source.node));
  switch (verdict) {
    case Verdict::kBest:
      advice.reason = fmt::format("the cheapest of {} nodes probed; {}", choice->probes, largest);
      break;
    case Verdict::kSmallGain:
      advice.reason = fmt::format("{} would gain too little to move for; {}", best, largest);
      break;
    case Verdict::kDoesNotRepay:
      advice.reason =
          fmt::format("{} would cost {:.0f}% less, which would not repay moving its state", best, gain);
      break;
    case Verdict::kConfirming:
      advice.reason = fmt::format("{} would cost {:.0f}% less; it moves if that lasts", best, gain);
      break;
    case Verdict::kMove:
      advice.reason = fmt::format("moved from {} to cost {:.0f}% less; {}", here, gain, largest);
      break;
  }
  return advice;
}

}  // namespace weir::server
