#include "mesh/exchange/outlet.h"

#include <algorithm>

#include "base/check.h"
#include "base/log.h"
#include "mesh/exchange/inbox.h"
#include "mesh/interest.h"
#include "mqtt/topic.h"

namespace weir::mesh {
namespace {

// An urgent message waits for the parcel that is on its way, so parcels are small where one may come.
constexpr std::size_t kParcelBytes = 256 << 10, kYieldingParcelBytes = 32 << 10;
constexpr Micros kResendInterval = 100 * kMillisecond, kLossCheckInterval = 30 * kSecond;
// How long publishers wait for a JetStream that is choosing a leader, and for a slow link to another site.
constexpr Micros kNearPatience = 10 * kSecond, kFarPatience = 2 * kSecond;
// For each node, the data folder that has been sent the retained messages.
const std::string kCaughtUpSpace = "cluster.caught_up";

std::set<std::string> filters_in(std::string_view value) {
  std::set<std::string> filters;
  for (const broker::Interest& interest : read_interest(value)) filters.insert(interest.peer_filter());
  return filters;
}

// Without its condition, which the other node applies anyway.
std::string widened(const std::string& filter) {
  const auto parsed = mqtt::parse_subscription(std::string_view(filter).substr(filter.find('/') + 1));
  return broker::Interest{std::string(parsed ? parsed->filter : "#")}.peer_filter();
}

}  // namespace

Outlet::Outlet(Network& network, broker::LocalBroker& broker, Member node)
    : network_(network),
      broker_(broker),
      node_(std::move(node)),
      is_far_(node_.site != network.self().site),
      log_(network.log(Inbox::log_of(node_))) {}

Outlet::~Outlet() { worker_.stop(); }

Result<std::unique_ptr<Outlet>> Outlet::open(Network& network, broker::LocalBroker& broker,
                                             const Member& node) {
  auto outlet = std::make_unique<Outlet>(network, broker, node);
  outlet->store_ = WEIR_TRY(broker.read(kCaughtUpSpace, node.name)).value_or("");
  outlet->consumer_ = WEIR_TRY(broker.open_consumer({.name = std::string(kConsumerPrefix) + node.name,
                                                     .durable = true,
                                                     .ready = [self = outlet.get()] { self->worker_.wake(); },
                                                     .peer = true}));
  // A long queue may have been cut short in the last run.
  if (outlet->queue().queued_bytes > kParcelBytes) outlet->store_.clear();
  outlet->worker_.start("weir-outlet", [self = outlet.get()] { return self->step(); });
  return outlet;
}

void Outlet::erase(broker::LocalBroker& broker, const std::string& node) {
  WEIR_CHECK(broker.commit({.changes = {store::Change::erase(kCaughtUpSpace, node)}}).has_value());
  broker.erase_consumer(std::string(kConsumerPrefix) + node);
}

broker::SessionInfo Outlet::queue() const {
  broker::SessionInfo info = consumer_->info();
  info.queued_messages += unsent_;
  return info;
}

void Outlet::commit(broker::Commit commit) {
  commit.from = consumer_.get();
  WEIR_CHECK(broker_.commit(std::move(commit)).has_value());
}

void Outlet::update(const Member& node, std::map<std::string, std::string> interest) {
  const bool up = node.state == Member::State::kUp;
  // A node that is cut off cannot tell who is up, and its own members are the ones that it can reach.
  const bool away = !up || !network_.health().in_touch;
  up_ = up;
  consumer_->set_away(away);
  hold_or_release();
  if (interest != interest_) follow_interest(std::move(interest));
  if (std::exchange(store_, node.store) == node.store) return;
  catch_up();
  commit({.changes = {store::Change::put(kCaughtUpSpace, node_.name, node.store)}});
}

void Outlet::catch_up() {
  // The core speaks for every node, since some may be gone. A leaf speaks for itself.
  std::vector<std::string> others;
  if (!network_.self().site.empty()) {
    for (const Member& member : network_.members()) others.push_back(member.name);
  }
  consumer_->queue_retained(others);
}

void Outlet::follow_interest(std::map<std::string, std::string> interest) {
  std::optional<std::map<std::string, std::string>> old = std::exchange(interest_, std::move(interest));
  if (!old || !unfit_.empty()) return set_all_filters();
  std::vector<std::string> add, remove;
  for (const auto& [key, value] : *interest_) old->try_emplace(key);
  for (const auto& [key, before] : *old) {
    const auto now = interest_->find(key);
    if (now != interest_->end() && now->second == before) continue;
    const std::set<std::string> had = filters_in(before),
                                has = filters_in(now == interest_->end() ? "" : now->second);
    std::ranges::set_difference(has, had, std::back_inserter(add));
    std::ranges::set_difference(had, has, std::back_inserter(remove));
  }
  // More than one entry may ask for everything.
  const bool loses_all = std::ranges::count(remove, broker::Interest{"#"}.peer_filter()) > 0;
  if (loses_all || !consumer_->change_filters(add, remove)) set_all_filters();
}

void Outlet::set_all_filters() {
  std::vector<std::string> filters;
  std::set<std::string> still_unfit;
  for (const auto& [key, value] : *interest_) {
    for (const std::string& filter : filters_in(value)) {
      if (unfit_.contains(filter)) still_unfit.insert(filter);
      filters.push_back(unfit_.contains(filter) ? widened(filter) : filter);
    }
  }
  unfit_ = std::move(still_unfit);
  if (consumer_->set_filters(filters)) return;
  for (std::string& filter : filters) {
    const Result<> added = consumer_->change_filters({&filter, 1}, {});
    if (added) continue;
    log::warning("cluster: node '{}' is sent more than one of its filters asks for: {}", node_.name,
                 added.error().message);
    unfit_.insert(std::exchange(filter, widened(filter)));
  }
  if (const Result<> set = consumer_->set_filters(filters); !set)
    log::error("cluster: cannot follow the filters of node '{}': {}", node_.name, set.error().message);
}

void Outlet::hold_or_release() {
  const std::lock_guard lock(holding_mutex_);
  const bool holding = network_.connected() && !behind_ && (up_ || !is_far_);
  if (std::exchange(holding_, holding) != holding) consumer_->hold_publishers(holding);
}

Micros Outlet::step() {
  const Instant now = monotonic_now();
  if (now < next_retry_) return next_retry_ - now;
  const bool took = !pieces_.empty() || fill_parcels();
  const Result<> sent = send_reliable();
  if (sent) {
    if (failing_.exchange(false)) log::info("cluster: messages reach node '{}' again", node_.name);
    failing_since_ = kNever;
  } else {
    failing_since_ = std::min(failing_since_, now);
    const Micros so_far = monotonic_now() - failing_since_;
    next_retry_ = monotonic_now() + std::clamp(so_far / 16, kResendInterval, 5 * kResendInterval);
    if (so_far > (is_far_ ? kFarPatience : kNearPatience)) behind_ = true;
    if (behind_ && !failing_.exchange(true))
      log::warning("cluster: messages for node '{}' wait on disk: {}", node_.name, sent.error().message);
  }
  hold_or_release();
  if (took) return 0;
  note_losses();
  return kLossCheckInterval;
}

// Retained messages may have been among those that a full queue dropped.
void Outlet::note_losses() {
  if (monotonic_now() < next_loss_check_) return;
  const std::uint64_t dropped = consumer_->info().dropped;
  if (std::exchange(dropped_, dropped) == dropped) return;
  next_loss_check_ = monotonic_now() + kLossCheckInterval;
  catch_up();
}

bool Outlet::fill_parcels() {
  std::string loose, reliable;
  std::size_t limit = kParcelBytes, loose_count = 0;
  const Timestamp now = wall_now();
  while (loose.size() + reliable.size() < limit) {
    if (!consumer_->take(batch_, take_at_once_)) {
      if (consumer_->info().queued_messages == 0) behind_ = false;
      break;
    }
    const std::size_t before = loose.size() + reliable.size();
    for (const broker::Delivery& delivery : batch_) {
      if (delivery.yields_to != kNever) limit = kYieldingParcelBytes;
      add_to_parcel(delivery.sequence == 0 ? loose : reliable, delivery);
      if (delivery.sequence == 0) {
        ++loose_count;
        continue;
      }
      ++unsent_;
      through_[delivery.channel] = delivery.sequence;
      if (is_far_ && now - delivery.message->arrival > kFarPatience) behind_ = true;
    }
    const std::size_t each = (loose.size() + reliable.size() - before) / batch_.size();
    take_at_once_ =
        std::clamp<std::size_t>(limit / 2 / each, 1, std::min<std::size_t>(2 * batch_.size(), 1024));
  }
  batch_.clear();
  if (!loose.empty()) send_loose(loose);
  sent_ += loose_count;
  for (std::string& piece : cut_parcel(network_.self().name, network_.self().started, ++parcels_, reliable))
    pieces_.push_back(std::move(piece));
  synced_ = false;
  return !loose.empty() || !reliable.empty();
}

void Outlet::send_loose(const std::string& parcel) {
  // A connection to another site is made when it is first used, and signals do not wait for it.
  if (is_far_ && !std::exchange(reached_, true)) static_cast<void>(log_->last_sequence());
  for (const std::string& piece :
       cut_parcel(network_.self().name, network_.self().started, ++parcels_, parcel))
    network_.signal(node_.site, Inbox::loose_subject(node_), piece);
}

Result<> Outlet::send_reliable() {
  if (pieces_.empty()) return {};
  // A crash must not take back what another node has seen: its sequences would be used again.
  if (!synced_) WEIR_TRY(broker_.sync());
  synced_ = true;
  for (; !pieces_.empty(); pieces_.pop_front()) {
    const std::optional<std::uint64_t> sequence =
        WEIR_TRY(log_->add({"from." + network_.self().name, pieces_.front()}));
    if (!sequence) {
      behind_ = true;
      return fail("its inbox is full");
    }
    std::string bell;
    ByteWriter(bell).varint(*sequence);
    network_.signal(node_.site, Inbox::bell_subject(node_), bell);
  }
  broker::Commit done;
  for (const auto& [channel, sequence] : std::exchange(through_, {}))
    done.acknowledgements.push_back({sequence, channel});
  commit(std::move(done));
  sent_ += unsent_.exchange(0);
  return {};
}

}  // namespace weir::mesh
