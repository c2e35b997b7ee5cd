#include "server/rules/elasticity.h"

#include "base/log.h"
#include "dataflow/program.h"
#include "operators/replicas/replicated.h"

namespace weir::server {
namespace {

constexpr std::size_t kChangesKept = 16;
constexpr double kLeastOutputs = 10;  // With fewer in a step, the latency of all its rows says more.

// Latency counts from a row's arrival at the rule, so an operator's own is what it adds to `upstream`.
elastic::Measurement measure(ScaledOperator& scaled, double seconds, double& upstream) {
  const operators::Load load = scaled.op->take_load();
  const double total =
      (load.output_latency.count >= kLeastOutputs ? load.output_latency : load.input_latency).mean();
  elastic::Measurement measurement{.step = seconds,
                                   .arrivals = load.gaps.count,
                                   .gap_variation = load.gaps.variation(),
                                   .service_variation = load.service.variation(),
                                   .latency = std::max(0.0, total - std::exchange(upstream, total)),
                                   .backlog = static_cast<double>(scaled.op->backlog_rows()),
                                   .replicas = static_cast<int>(scaled.op->replicas())};
  for (std::size_t group = 0; group < load.groups.size(); ++group)
    measurement.groups.push_back(
        {static_cast<double>(load.groups[group].rows), load.groups[group].busy, scaled.op->owners()[group]});

  scaled.rate = measurement.arrivals / seconds;
  scaled.backlog = measurement.backlog;
  scaled.latency = total > 0 ? std::optional(measurement.latency) : std::nullopt;
  scaled.violations += measurement.latency > scaled.target ? 1 : 0;
  return measurement;
}

void carry_out(const std::string& rule, ScaledOperator& scaled, elastic::Decision decision, Timestamp now) {
  const elastic::Decision last = std::exchange(scaled.decision, decision);
  if (decision.cause != last.cause && decision.cause != elastic::Cause::kNone)
    log::warning("rule {} cannot meet its latency ({}): {}", rule, name_of(decision.cause),
                 decision.explanation);

  const int before = static_cast<int>(scaled.op->replicas());
  const bool retunes = !decision.reason.empty() && decision.frequency != last.frequency;
  if (decision.replicas == before && decision.moves.empty() && !retunes) return;
  std::array<std::uint16_t, operators::kKeyGroups> owners;
  std::ranges::copy(scaled.op->owners(), owners.begin());
  for (const elastic::Move& move : decision.moves) owners[move.group] = static_cast<std::uint16_t>(move.to);
  scaled.op->rescale(decision.replicas, owners);

  if (decision.replicas != before)
    log::info("rule {} goes from {} to {} replicas: {}", rule, before, decision.replicas, decision.reason);
  ++scaled.reconfigurations;
  if (scaled.changes.size() == kChangesKept) scaled.changes.pop_front();
  scaled.changes.push_back(
      {now, before, decision.replicas, decision.moves.size(), decision.frequency, decision.reason});
}

}  // namespace

void Elasticity::configure(const ElasticConfig& config, const dataflow::Program& program) {
  if (power_ && config == config_) return;
  config_ = config;
  power_.emplace(config_, data_folder_);
  rules_.clear();
  std::set<std::string> keys;
  for (const auto& [key, object] : program.objects()) keys.insert(key);
  watch(program, keys, {});
}

elastic::Settings Elasticity::settings_for(double target) const {
  return {.target = target,
          .max_replicas = std::min(cores_, config_.max_replicas),
          .strategy = config_.lat_power ? elastic::Strategy::kLatPower : elastic::Strategy::kLatNode,
          .states = power_->states()};
}

// Looking at every rule would make each statement cost as much as all the rules that there are.
void Elasticity::follow(const dataflow::Program& program, std::span<const dataflow::Change> changes) {
  if (!power_) return;
  std::set<std::string> keys;
  for (const dataflow::Change& change : changes) keys.insert(dataflow::object_key(change.kind, change.name));
  const auto creates = [](const auto& change) { return change.result == dataflow::Change::Result::Created; };
  if (std::ranges::all_of(changes, creates)) return watch(program, keys, {});
  for (const auto& [name, scaled] : rules_) keys.insert(dataflow::object_key(sql::ObjectKind::Rule, name));
  watch(program, keys, std::exchange(rules_, {}));
}

void Elasticity::watch(const dataflow::Program& program, const std::set<std::string>& keys, Rules known) {
  for (const std::string& key : keys) {
    const auto found = program.objects().find(key);
    if (found == program.objects().end()) continue;
    const dataflow::Object& object = found->second;
    if (!object.flow || object.flow->plan().replicated.empty()) continue;
    const plan::Plan& plan = object.flow->plan();
    const std::size_t count = plan.replicated.size();
    const double target = static_cast<double>(*plan.latency) / kSecond / static_cast<double>(count);
    // A rule that is replaced keeps what has been learnt of its load.
    std::vector<ScaledOperator>& scaled = rules_[object.name] = std::move(known[object.name]);
    if (scaled.size() != count || scaled.front().target != target)
      scaled.assign(count, {nullptr, target, elastic::Controller(settings_for(target))});
    for (std::size_t i = 0; i < count; ++i) scaled[i].op = plan.replicated[i];
  }
  if (!rules_.empty()) return;
  power_->set_frequency(0);
  last_step_.reset();
}

Timestamp Elasticity::turn(Timestamp now, Instant monotonic) {
  if (rules_.empty()) return kNever;
  if (!last_step_) {
    // What came before, such as a recovery, belongs to no step.
    for (auto& [rule, operators] : rules_)
      for (ScaledOperator& scaled : operators) scaled.op->take_load();
    power_->measure(0, 0);
    last_step_ = monotonic;
  } else if (monotonic - *last_step_ >= kSecond) {
    step(static_cast<double>(monotonic - *last_step_) / kSecond, now);
    last_step_ = monotonic;
  }
  return now + (*last_step_ + kSecond - monotonic);
}

void Elasticity::step(double seconds, Timestamp now) {
  std::vector<elastic::Claim> claims;
  int cores_in_use = 0;
  for (auto& [rule, operators] : rules_) {
    double upstream = 0;
    for (ScaledOperator& scaled : operators) {
      elastic::Measurement measurement = measure(scaled, seconds, upstream);
      measurement.frequency = power_->frequency().value_or(0);
      claims.push_back(scaled.controller.observe(measurement));
      cores_in_use += measurement.replicas;
    }
  }
  power_->measure(seconds, std::min(cores_in_use, cores_));

  const std::vector<int> allowed = elastic::share_cores(claims, cores_);
  auto share = allowed.begin();
  double frequency = 0;  // Workers are not pinned, so all cores run as fast as the neediest rule asks.
  for (auto& [rule, operators] : rules_) {
    for (ScaledOperator& scaled : operators) {
      carry_out(rule, scaled, scaled.controller.decide(*share++), now);
      frequency = std::max(frequency, scaled.decision.frequency);
    }
  }
  power_->set_frequency(frequency);
}

}  // namespace weir::server
