#include "faults/node.h"

#include "base/check.h"
#include "broker/consumers.h"
#include "broker/routing.h"
#include "broker/transport.h"
#include "operators/replicas/replicated.h"

namespace weir::faults {
namespace {

using Filters = std::span<const std::string>;
constexpr std::size_t kWorkers = 3;

struct SimulatedConsumer final : broker::Consumer {
  SimulatedConsumer(broker::State& state, broker::Session& session) : state(state), session(session) {}
  ~SimulatedConsumer() override { close_local(state, session); }

  Result<> set_filters(Filters filters) override {
    std::vector<std::string> unwanted;
    for (const auto& [text, subscription] : session.subscriptions) {
      if (std::ranges::find(filters, text) == filters.end()) unwanted.push_back(text);
    }
    return change_filters(filters, unwanted);
  }
  Result<> change_filters(Filters add, Filters remove) override {
    return change_local_filters(state, session, add, remove);
  }
  bool take(std::vector<broker::Delivery>& batch, std::size_t limit) override {
    batch.clear();
    take_local(state, session, batch, limit);
    return !batch.empty();
  }
  bool take_urgent(std::vector<broker::Delivery>& batch, std::size_t limit) override {
    return take(batch, limit);
  }
  broker::SessionInfo info() const override { return describe(session); }
  // Only a cluster uses these.
  void hold_publishers(bool) override { std::abort(); }
  void set_away(bool) override { std::abort(); }
  void queue_retained(Filters) override { std::abort(); }

  broker::State& state;
  broker::Session& session;
};

broker::Session* session_of(const broker::Consumer* consumer) {
  return consumer ? &static_cast<const SimulatedConsumer*>(consumer)->session : nullptr;
}

}  // namespace

Result<std::unique_ptr<broker::Consumer>> SimulatedBroker::open_consumer(broker::ConsumerOptions options) {
  broker::State& state = simulation_.state();
  return std::make_unique<SimulatedConsumer>(state, *WEIR_TRY(open_local(state, std::move(options))));
}

std::vector<broker::SharedMessage> SimulatedBroker::retained(std::string_view filter) {
  return retained_matching(simulation_.state(), filter);
}

Result<> SimulatedBroker::commit(broker::Commit commit) {
  WEIR_TRY(check_commit(commit));
  const auto is_of_checkpoint = [](const store::Change& change) {
    return change.space == "rules.manifest" || change.space == "rules.checkpoint";
  };
  if (drops_checkpoints && read("rules.manifest", "checkpoint").value_or(std::nullopt))
    std::erase_if(commit.changes, is_of_checkpoint);
  apply_commit(simulation_.state(), commit, session_of(commit.from));
  return {};
}

bool SimulatedBroker::congested(const broker::Consumer* asker) {
  return is_congested(simulation_.state(), session_of(asker));
}

Result<> SimulatedBroker::sync() {
  broker::Journal& journal = simulation_.state().journal;
  const broker::CommitNumber wanted = journal.await();
  // The first round may be one that had failed, being tried again.
  for (int round = 0; round < 2 && journal.durable() < wanted; ++round) simulation_.commit();
  return journal.durable() >= wanted ? Result<>{} : fail("the disk refuses");
}

SimulatedBridge::SimulatedBridge(broker::LocalBroker& near, broker::Simulation& far)
    : near_(near),
      far_(far),
      consumer_(near.open_consumer({.name = "bridge:up", .durable = true, .log_qos0 = true}).value()) {
  WEIR_CHECK(consumer_->set_filters(route_.local_filters()));
}

void SimulatedBridge::connect(broker::Now now) {
  sender_.start_connection();
  receiver_.start_connection();
  far_end_ = std::make_unique<broker::Client>();
  admit(far_.state(), *far_end_);
  std::string properties;
  mqtt::add_property(properties, mqtt::Property::kSessionExpiry, mqtt::kNeverExpires);
  session_.emplace(
      mqtt::Connect{.version = mqtt::Version::k5,
                    .client_id = "link",
                    .clean_start = false,
                    .properties = {properties}},
      mqtt::ClientSession::Events{[this](const mqtt::Publish& publish) {
                                    WEIR_CHECK(receiver_.on_message(publish, now_.wall, now_.instant));
                                  },
                                  [this](std::uint16_t id, mqtt::Reason reason) {
                                    WEIR_CHECK(sender_.on_published(id, reason, now_.instant));
                                  }},
      now.instant);
  session_->subscribe({.filters = {{"far/#", {1, true, true, mqtt::RetainHandling::kSendIfNew}}}});
}

void SimulatedBridge::step(broker::Now now) {
  now_ = now;
  if (!session_) connect(now);
  wire_.erase(0, receive(far_.state(), *far_end_, wire_).bytes);
  far_.commit();
  on_drained(far_.state(), *far_end_);
  Fifo<broker::Receipt> receipts;
  WEIR_CHECK(session_->receive(far_end_->outbox.take(&receipts).view(), now.instant));
  if (session_->connected()) {
    receiver_.commit(near_, *consumer_);
    receiver_.acknowledge(*session_);
    WEIR_CHECK(near_.commit({.from = consumer_.get(), .acknowledgements = sender_.release()}));
    std::vector<broker::Delivery> batch;
    if (sender_.room() > 0) consumer_->take(batch, sender_.room());
    for (broker::Delivery& delivery : batch) sender_.add(std::move(delivery));
    sender_.send(*session_, now.wall, now.instant);
  }
  wire_ += session_->take_output(now.instant);
}

void SimulatedBridge::cut() {
  if (far_end_) close(far_.state(), *far_end_, std::nullopt, {});
  std::erase(far_.state().attention[0], far_end_.get());
  far_end_.reset();
  session_.reset();
  wire_.clear();
}

// Half of the seeds have queues that spill to disk almost at once.
Node::Node(unsigned seed, broker::Simulation& far)
    : simulation({.queue_memory_bytes = seed % 2 == 0 ? 2048U : 1U << 20}, seed), far_(far) {
  setup_.options = {.data_folder = "/nonexistent", .threads = kWorkers};
  setup_.config.rules.checkpoint_after = 1024;
  setup_.config.elastic.sysfs = "/nonexistent";
}

Result<> Node::start(const std::string& rules) {
  bridge_.emplace(broker, far_);
  host_ = WEIR_TRY(server::RuleHost::open(broker, setup_, simulation.state().now.wall, [] {}));
  return reload(rules);
}

Result<> Node::reload(const std::string& rules) {
  const dataflow::Script script = WEIR_TRY(dataflow::Script::parse(rules, "rules.sql"));
  return host_->configure(setup_, {&script, 1}, simulation.state().now.wall);
}

void Node::stop() {
  bridge_.reset();
  host_.reset();
  simulation.commit();
}

// What the parts do as they end reaches neither the disk nor a client.
void Node::crash() {
  simulation.disk.cut_power_after(0);
  stop();
  simulation.disk.full = false;
  simulation.crash();
}

// Replicas are real threads. Waiting for them here keeps a seed's story the same on every run, and still
// leaves their output a turn behind its input, where a crash can come between the two.
void Node::run_rules() {
  const_cast<dataflow::Engine&>(host_->program().engine()).collect(true);
  host_->turn(simulation.state().now.wall);
}

void Node::rescale() {
  for (const auto& [key, object] : host_->program().objects()) {
    if (!object.flow) continue;
    for (operators::Replicated* op : object.flow->plan().replicated) {
      const std::size_t replicas = 1 + simulation.random() % kWorkers;
      std::array<std::uint16_t, operators::kKeyGroups> owners{};
      for (std::uint16_t& owner : owners) owner = static_cast<std::uint16_t>(simulation.random() % replicas);
      op->rescale(replicas, owners);
    }
  }
}

}  // namespace weir::faults
