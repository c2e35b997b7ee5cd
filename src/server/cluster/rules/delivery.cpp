#include "server/cluster/rules/delivery.h"

#include "base/check.h"
#include "cluster/steering.h"
#include "cluster/tail.h"

namespace weir::server {
namespace {

const std::string kCursors = "cluster.deliveries";
constexpr std::size_t kChunksOfCommit = 64;
constexpr std::size_t kMaxStoreBacklog = std::size_t{64} << 20;
constexpr Micros kRetryDelay = 5 * kMillisecond;

// The cursors that are on the disk. Commits may outlast their delivery.
struct Durable {
  std::mutex mutex;
  cluster::Cursors cursors;
};

class Run final : public dataflow::Discard {
 public:
  Run(cluster::Context& context, const Destinations& destinations, cluster::Job<DeliveryOrder>& job)
      : context_(context),
        destinations_(destinations),
        job_(job),
        order_(job.spec()),
        name_(cluster::delivery_name(deployment().id, context.network.self().name)) {
    outputs_.check_target = [this](const dataflow::Flow&, const plan::Sink& sink, std::string_view target) {
      return deployment().from_file ? Result<>{} : destinations_.check_target(sink, target);
    };
  }

  Result<> run() {
    WEIR_TRY(destinations_.broker.sync());
    const std::optional<std::string> stored = WEIR_TRY(destinations_.broker.read(kCursors, deployment().id));
    if (stored)
      durable_->cursors = WEIR_TRY(cluster::decode<cluster::Cursors>(WEIR_TRY(cluster::unpack(*stored))));
    since_ = stored ? 0 : order_->wanted_since;
    tail_.emplace(
        WEIR_TRY(cluster::Tail::open(deployment(), *this, context_.hosting(job_.worker.stopping()))));
    inputs_.emplace(context_, job_.worker, cluster::Inputs::Options{name_}, durable_->cursors);
    inputs_->follow(order_->spec.upstream);
    job_.ready = true;
    job_.worker.set_trouble({});
    while (!job_.worker.stopping()) job_.worker.wait_until(WEIR_TRY(turn(wall_now())));
    return {};
  }

  void on_output(const dataflow::Output& output) override {
    const bool is_topic = output.flow.plan().sinks[output.sink].kind == plan::Sink::Kind::Topic;
    if (is_topic || deployment().home == context_.network.self().name) outputs_.on_output(output);
  }

 private:
  const cluster::Deployment& deployment() const { return *order_->spec.deployment; }

  Result<Timestamp> turn(Timestamp now) {
    if (std::shared_ptr<const DeliveryOrder> latest = job_.spec(); latest != order_) {
      order_ = std::move(latest);
      inputs_->follow(order_->spec.upstream);
    }
    if (destinations_.broker.backlog_bytes() > kMaxStoreBacklog) return now + kRetryDelay;
    inputs_->fetch(now);
    Result<> outcome;
    const auto take = [&](const cluster::Chunk& chunk, const cluster::ChunkAddress&) {
      if (deployment().active.contains(chunk.arrival) && chunk.arrival >= since_)
        outcome = tail_->take(chunk);
      return true;
    };
    std::size_t chunks = 0;
    while (outcome && chunks < kChunksOfCommit && inputs_->take_next(now, take)) ++chunks;
    WEIR_TRY(outcome);
    // Objects without rows move the cursors too, and are not worth the disk's time one by one.
    if (chunks > 0 || now - committed_at_ > kIdleCommitPeriod) WEIR_TRY(commit(now));
    inputs_->progress(now);
    show(now);
    {
      const std::lock_guard lock(durable_->mutex);
      inputs_->release(durable_->cursors);
    }
    const Timestamp next = inputs_->report(kNever, now);
    return chunks == kChunksOfCommit ? now : next;
  }

  Result<> commit(Timestamp now) {
    committed_at_ = now;
    cluster::Cursors cursors = inputs_->cursors();
    const std::string encoded = cluster::encode(cursors);
    if (std::exchange(committed_, encoded) == encoded) return {};
    broker::Commit commit{.changes = {store::Change::put(kCursors, deployment().id, cluster::pack(encoded))}};
    commit.on_durable = [durable = durable_, cursors = std::move(cursors)] {
      const std::lock_guard lock(durable->mutex);
      durable->cursors = cursors;
    };
    outputs_.move_into(commit, destinations_.outbox);
    // With an origin they go to no other node and no rule, which each read the objects for themselves.
    for (broker::Message& message : commit.messages) message.origin = kOrigin;
    const std::string shares = destinations_.shares();
    if (!shares.empty()) commit.forwarded.assign(commit.messages.size(), {false, shares});
    return destinations_.broker.commit(std::move(commit));
  }

  void show(Timestamp now) {
    if (const Micros elapsed = now - reviewed_; elapsed >= kSecond) {
      reviewed_ = now;
      rates_.review(*inputs_, elapsed);
    }
    cluster::WorkStatus status{
        .name = name_, .node = context_.network.self().name, .inputs = rates_.status(*inputs_)};
    tail_->add_status(status);
    job_.set_status(std::move(status));
  }

  static constexpr std::string_view kOrigin = "a rule";
  static constexpr Micros kIdleCommitPeriod = 5 * kSecond;

  cluster::Context& context_;
  const Destinations& destinations_;
  cluster::Job<DeliveryOrder>& job_;
  std::shared_ptr<const DeliveryOrder> order_;
  std::string name_;
  RuleOutputs outputs_;
  std::optional<cluster::Tail> tail_;
  std::optional<cluster::Inputs> inputs_;
  std::shared_ptr<Durable> durable_ = std::make_shared<Durable>();
  std::string committed_;
  Timestamp since_ = 0, committed_at_ = wall_now(), reviewed_ = wall_now();
  cluster::InputRates rates_;
};

}  // namespace

std::unique_ptr<cluster::Job<DeliveryOrder>> start_delivery(cluster::Context& context,
                                                            const Destinations& destinations,
                                                            DeliveryOrder order) {
  auto job = std::make_unique<cluster::Job<DeliveryOrder>>();
  const std::string name = cluster::delivery_name(order.spec.deployment->id, context.network.self().name);
  job->set_status({name, context.network.self().name});
  job->update(std::move(order));
  job->worker.keep_trying(
      name, [&context, &destinations, &job = *job] { return Run(context, destinations, job).run(); });
  return job;
}

Result<std::set<std::string>> stored_deliveries(broker::LocalBroker& broker) {
  std::set<std::string> deployments;
  for (store::KeyValue& each : WEIR_TRY(broker.scan({kCursors, {}, {}})))
    deployments.insert(std::move(each.key));
  return deployments;
}

void forget_delivery(broker::LocalBroker& broker, const std::string& deployment) {
  WEIR_CHECK(broker.commit({.changes = {store::Change::erase(kCursors, deployment)}}).has_value());
}

}  // namespace weir::server
