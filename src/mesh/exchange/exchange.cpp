#include "mesh/exchange/exchange.h"

#include <algorithm>

#include "base/log.h"
#include "mesh/exchange/inbox.h"
#include "mesh/exchange/outlet.h"
#include "mesh/interest.h"

namespace weir::mesh {
namespace {

constexpr Micros kFarewell = kSecond;

// A step that is woken in bursts waits between runs, the longer the more they cost.
class Pace {
 public:
  template <typename Step>
  Micros run(Step step) {
    const Instant start = monotonic_now();
    if (start < next_) return next_ - start;
    step();
    const Instant end = monotonic_now();
    next_ = end + std::clamp(5 * (end - start), 10 * kMillisecond, 300 * kMillisecond);
    return kMinute;
  }

 private:
  Instant next_ = 0;
};

void erase_queues_but(broker::LocalBroker& broker, const std::vector<Member>& members) {
  for (const broker::SessionInfo& session : broker.sessions()) {
    if (!session.local || !session.client_id.starts_with(Outlet::kConsumerPrefix)) continue;
    const std::string node = session.client_id.substr(Outlet::kConsumerPrefix.size());
    if (std::ranges::count(members, node, &Member::name) != 0) continue;
    log::warning("cluster: dropped {} messages for node '{}', which is no longer a peer",
                 session.queued_messages, node);
    Outlet::erase(broker, node);
  }
}

class BrokerExchange final : public Exchange {
 public:
  BrokerExchange(Network& network, broker::LocalBroker& broker)
      : network_(network), broker_(broker), inbox_(network, broker) {}

  // The clients have gone: the others should stop collecting for them, and get their wills.
  ~BrokerExchange() override {
    watch_.reset();
    follower_.stop();
    advertiser_.stop();
    if (!interest_watch_) return;
    advertise();
    const auto is_sending = [](const auto& each) {
      return !each.second->is_failing() && each.second->queue().queued_messages > 0;
    };
    for (const Instant deadline = monotonic_now() + kFarewell;
         monotonic_now() < deadline && network_.connected();) {
      if (network_.health().caught_up && std::ranges::none_of(outlets_, is_sending)) break;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    for (const auto& [name, outlet] : outlets_) outlet->ask_to_stop();
  }

  Result<> start() {
    interest_watch_ = WEIR_TRY(broker_.open_consumer({.name = "cluster.interest", .interest_changed = [this] {
                                                        interest_changed_ = true;
                                                        advertiser_.wake();
                                                      }}));
    watch_ = network_.watch([this] { follower_.wake(); });
    erase_queues_but(broker_, network_.members());
    follow();
    WEIR_TRY(inbox_.start());
    follower_.start("weir-peers", [this, pace = Pace()]() mutable { return pace.run([this] { follow(); }); });
    advertiser_.start("weir-interest", [this, pace = Pace()]() mutable {
      return interest_changed_ ? pace.run([this] { advertise(); }) : kNever;
    });
    return {};
  }

  bool ready() const override {
    const std::size_t others = network_.members().size() - 1;
    const std::lock_guard lock(mutex_);
    return inbox_.is_open() && outlets_.size() == others;
  }

  std::vector<Peer> peers() const override {
    const std::lock_guard lock(mutex_);
    std::vector<Peer> peers;
    for (const auto& [name, outlet] : outlets_) {
      const broker::SessionInfo queue = outlet->queue();
      peers.push_back({name, queue.subscriptions, outlet->sent(), inbox_.received_from(name),
                       queue.queued_messages, queue.queued_bytes, queue.dropped});
    }
    return peers;
  }

 private:
  void advertise() {
    interest_changed_ = false;
    for (auto& [key, value] : interest_entries(broker_.interest())) network_.put(key, std::move(value));
  }

  // Only this changes outlets_, so it reads them without the lock.
  void follow() {
    const std::vector<Member> members = network_.members();
    close_departed(members);
    std::map<std::string, std::map<std::string, std::string>> interest;
    for (Entry& entry : network_.entries(kInterestPrefix))
      interest[entry.writer][entry.key] = std::move(entry.value);
    for (const Member& member : members) {
      if (member.name == network_.self().name) continue;
      if (const auto found = outlets_.find(member.name); found != outlets_.end()) {
        found->second->update(member, std::move(interest[member.name]));
      } else if (Result<std::unique_ptr<Outlet>> outlet = Outlet::open(network_, broker_, member)) {
        (*outlet)->update(member, std::move(interest[member.name]));
        const std::lock_guard lock(mutex_);
        outlets_[member.name] = std::move(*outlet);
      } else {
        log::error("cluster: cannot send to node '{}': {}", member.name, outlet.error().message);
      }
    }
  }

  // One that has only moved to another site keeps its queue.
  void close_departed(const std::vector<Member>& members) {
    bool forgot = false;
    for (auto each = outlets_.begin(); each != outlets_.end();) {
      const auto current = each++;
      const auto member = std::ranges::find(members, current->first, &Member::name);
      if (member != members.end() && member->site == current->second->site()) continue;
      forgot |= member == members.end();
      std::unique_lock lock(mutex_);
      const auto closing = outlets_.extract(current);
      lock.unlock();
    }
    if (!forgot) return;
    erase_queues_but(broker_, members);
    // Its last retained messages may have reached only some nodes.
    for (const auto& [name, outlet] : outlets_) outlet->catch_up();
  }

  Network& network_;
  broker::LocalBroker& broker_;
  Inbox inbox_;
  mutable std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Outlet>> outlets_;
  std::atomic<bool> interest_changed_ = true;
  Worker follower_, advertiser_;
  std::unique_ptr<broker::Consumer> interest_watch_;
  std::unique_ptr<Listening> watch_;
};

}  // namespace

Result<std::unique_ptr<Exchange>> Exchange::open(Network& network, broker::LocalBroker& broker) {
  auto exchange = std::make_unique<BrokerExchange>(network, broker);
  WEIR_TRY(exchange->start());
  return exchange;
}

void Exchange::erase_queues(broker::LocalBroker& broker) { erase_queues_but(broker, {}); }

void Exchange::write_metrics(MetricsWriter& out) const {
  const std::vector<Peer> all = peers();
  const auto family = [&](std::string_view name, std::string_view help, std::uint64_t Peer::* figure) {
    out.family(name, name.ends_with("_total") ? "counter" : "gauge", help);
    for (const Peer& peer : all) out.sample(static_cast<double>(peer.*figure), {{"node", peer.name}});
  };
  family("weir_cluster_filters", "Distinct filters that another node subscribes to", &Peer::filters);
  family("weir_cluster_sent_total", "Messages sent to another node", &Peer::sent);
  family("weir_cluster_received_total", "Messages received from another node", &Peer::received);
  family("weir_cluster_queued_messages", "Messages that wait here for another node", &Peer::queued);
  family("weir_cluster_queued_bytes", "Bytes that wait here for another node", &Peer::queued_bytes);
  family("weir_cluster_dropped_total", "Messages for another node that a full queue dropped", &Peer::dropped);
}

}  // namespace weir::mesh
