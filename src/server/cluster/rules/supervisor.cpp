#include "server/cluster/rules/supervisor.h"

#include "mqtt/topic.h"

namespace weir::server {
namespace {

constexpr Micros kTidyingPeriod = 5 * kSecond;
// A storm of subscriptions is followed at this pace.
constexpr Micros kShortestPeriod = 20 * kMillisecond;

}  // namespace

Result<std::unique_ptr<Supervisor>> Supervisor::start(cluster::Context& context, Destinations destinations,
                                                      std::function<void()> on_definitions) {
  std::unique_ptr<Supervisor> made(new Supervisor(context, std::move(destinations)));
  Supervisor& self = *made;
  self.on_definitions_ = std::move(on_definitions);
  self.ingest_ = WEIR_TRY(Ingest::start(context, self.destinations_.broker));
  self.stored_deliveries_ = WEIR_TRY(stored_deliveries(self.destinations_.broker));
  const auto on_interest = [&self] {
    Timestamp none = kNever;
    self.interest_changed_at_.compare_exchange_strong(none, wall_now());
    self.worker_.wake();
  };
  self.interest_watch_ = WEIR_TRY(self.destinations_.broker.open_consumer(
      {.name = "cluster rules' interest", .interest_changed = on_interest}));
  self.network_watch_ = context.network.watch([&self] { self.worker_.wake(); });
  self.reconcile();
  self.worker_.start("weir-supervisor", [&self] {
    self.reconcile();
    self.worker_.sleep(kShortestPeriod);
    return std::min(self.graph()->changes_at - wall_now(), kTidyingPeriod);
  });
  return made;
}

Supervisor::~Supervisor() {
  network_watch_.reset();
  interest_watch_.reset();
  worker_.stop();
  for (const auto& [name, job] : instances_) job->worker.ask_to_stop();
  for (const auto& [name, job] : deliveries_) job->worker.ask_to_stop();
}

cluster::Definitions Supervisor::reconcile() {
  const std::lock_guard one_at_a_time(reconciling_);
  std::unique_lock lock(mutex_);
  const Timestamp now = wall_now();
  cluster::Declared declared = context_.registry.read();

  graph_ = std::make_shared<const cluster::Flowgraph>(
      cluster::make_flowgraph(declared, context_.network.members(), now));
  ingest_->follow(*graph_);
  follow_instances(*graph_);
  follow_interest();
  context_.registry.tidy(graph_->stages, follow_deliveries(*graph_, lock));
  janitor_.follow(graph_);

  std::map<std::string, Timestamp> stamps;
  for (const auto& [key, definition] : declared.definitions) stamps[key] = definition->stamp;
  if (std::exchange(stamps_, stamps) != stamps) on_definitions_();
  return std::move(declared.definitions);
}

void Supervisor::follow_instances(const cluster::Flowgraph& graph) {
  const std::string& self = context_.network.self().name;
  std::erase_if(stopping_, [](const auto& job) { return job->worker.finished(); });
  for (auto each = instances_.begin(); each != instances_.end();) {
    const auto wanted = graph.instances.find(each->first);
    const std::shared_ptr<const cluster::Deployment> running = each->second->spec()->deployment;
    const bool stays = wanted != graph.instances.end() && wanted->second.host == self;
    // A new version of its rule may have other limits.
    if (stays && (wanted->second.deployment->rule != running->rule ||
                  wanted->second.deployment->program == running->program)) {
      each++->second->update(wanted->second);
      continue;
    }
    each->second->worker.ask_to_stop();
    stopping_.push_back(std::move(each->second));
    each = instances_.erase(each);
  }
  for (const auto& [name, spec] : graph.instances) {
    if (spec.host == self && !instances_.contains(name))
      instances_[name] = cluster::start_instance(context_, spec);
  }
}

void Supervisor::follow_interest() {
  const Timestamp changed_at = interest_changed_at_.exchange(kNever);
  if (changed_at == kNever) return;
  std::map<std::string, Timestamp> interest;
  for (const broker::Interest& each : destinations_.broker.interest()) {
    const std::optional<mqtt::SharedFilter> parts = mqtt::parse_subscription(each.text);
    if (!parts) continue;
    const std::string filter(parts->filter);
    const auto known = interest_.find(filter);
    interest[filter] = known == interest_.end() ? changed_at : known->second;
  }
  interest_ = std::move(interest);
}

std::optional<Timestamp> Supervisor::wanted_since(const cluster::Deployment& deployment) const {
  if (deployment.retains || (deployment.leaves_mqtt && deployment.home == context_.network.self().name))
    return 0;
  std::optional<Timestamp> earliest;
  for (const auto& [filter, since] : interest_) {
    const auto overlaps = [&filter = filter](const std::string& written) {
      return dataflow::filters_overlap(written, filter);
    };
    if (since < earliest.value_or(kNever) && std::ranges::any_of(deployment.writes, overlaps))
      earliest = since;
  }
  return earliest;
}

// Returns the deployments whose output is wanted here.
std::set<std::string> Supervisor::follow_deliveries(const cluster::Flowgraph& graph,
                                                    std::unique_lock<std::mutex>& lock) {
  std::set<std::string> wanted;
  for (const auto& [id, spec] : graph.deliveries) {
    const std::optional<Timestamp> since = wanted_since(*spec.deployment);
    if (!since) continue;
    wanted.insert(id);
    stored_deliveries_.insert(id);
    std::unique_ptr<cluster::Job<DeliveryOrder>>& job = deliveries_[id];
    job ? job->update({spec, *since}) : void(job = start_delivery(context_, destinations_, {spec, *since}));
  }
  // Each ends before its cursors are forgotten, and before another takes its place.
  Jobs<DeliveryOrder> ending;
  for (auto next = deliveries_.begin(); next != deliveries_.end();) {
    const auto each = next++;
    if (wanted.contains(each->first)) continue;
    each->second->worker.ask_to_stop();
    ending.insert(deliveries_.extract(each));
  }
  lock.unlock();  // They may be waiting for NATS, and status must not.
  ending.clear();
  lock.lock();
  std::erase_if(stored_deliveries_, [&](const std::string& id) {
    if (!wanted.contains(id)) forget_delivery(destinations_.broker, id);
    return !wanted.contains(id);
  });
  return wanted;
}

std::shared_ptr<const cluster::Flowgraph> Supervisor::graph() const {
  const std::lock_guard lock(mutex_);
  return graph_;
}

bool Supervisor::is_ready_for(const std::set<std::string>& rules) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::all_of(instances_, [&](const auto& each) {
    return each.second->ready || each.second->worker.finished() ||
           !rules.contains(each.second->spec()->deployment->rule);
  });
}

std::vector<cluster::WorkStatus> Supervisor::status() const {
  const std::lock_guard lock(mutex_);
  std::vector<cluster::WorkStatus> all = {ingest_->status()};
  for (const auto& [name, job] : instances_) {
    if (!job->spec()->successor) all.push_back(job->status());
  }
  for (const auto& [name, job] : deliveries_) all.push_back(job->status());
  return all;
}

}  // namespace weir::server
