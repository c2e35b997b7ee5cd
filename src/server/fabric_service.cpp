#include "server/fabric_service.h"

#include <poll.h>
#include <pthread.h>

#include <thread>

#include "base/log.h"
#include "fabric/node/node.h"
#include "fabric/node/node_socket.h"
#include "mesh/worker.h"
#include "mqtt/topic.h"
#include "net/waker.h"

namespace weir::server {
namespace {

const std::string kEntry = "fabric";
constexpr std::size_t kDatagramsInTurn = 256;

// Three threads meet in the node: whichever routes a message, one for the socket, and one for the cluster and
// the subscriptions, whose work may be long. The broker's lock comes before `mutex_`.
class FabricService final : public Service {
 public:
  FabricService(Server& server, mesh::Network& network, fabric::Schema schema, const std::string& key,
                fabric::NodeSocket socket)
      : broker_(server.broker()),
        network_(network),
        settings_(server.setup().config.fabric),
        socket_(std::move(socket)),
        node_(
            settings_, std::move(schema), key, network.self().name, fabric::new_stream_id(),
            [this](const fabric::Ip6& to, std::string_view datagram) { return socket_.send(to, datagram); }) {
  }

  Result<> start() {
    // An earlier run's offer must not stand.
    network_.put(kEntry, node_.parting_offer());
    broker::ConsumerOptions options{.name = "fabric"};
    options.interest_changed = [this] { note(interest_changed_); };
    options.divert = [this](const broker::Message& message, std::vector<std::string_view>& peers) {
      divert(message, peers);
    };
    consumer_ = WEIR_TRY(broker_.open_consumer(std::move(options)));
    watching_ = network_.watch([this] { note(entries_changed_); });
    keeper_.start("weir-fabric-sub", [this] { return keep_up(); });
    thread_ = std::thread(&FabricService::run, this);
    return {};
  }

  ~FabricService() override {
    watching_.reset();
    consumer_.reset();
    stopping_ = true;
    waker_.wake();
    if (thread_.joinable()) thread_.join();
    keeper_.stop();
    network_.put(kEntry, node_.parting_offer());
  }

  void write_metrics(MetricsWriter& out) override {
    const std::lock_guard lock(mutex_);
    const fabric::Node::Counts& counts = node_.counts();
    const auto real = [](std::uint64_t count) { return static_cast<double>(count); };
    out.counter("weir_fabric_events_sent_total", "Events sent into the fabric", real(counts.traffic.sent));
    out.counter("weir_fabric_events_received_total", "Events that came from the fabric",
                real(counts.traffic.received));
    out.counter("weir_fabric_false_positives_total", "Events from the fabric that were not for this node",
                real(counts.traffic.false_positives));
    out.counter("weir_fabric_refused_total", "Datagrams with another key, from no known node, or seen before",
                real(counts.refused));
    out.family("weir_fabric_passed_over_total", "counter",
               "QoS 0 messages on the fabric's topics that took the cluster's path to some node");
    constexpr std::array<std::string_view, fabric::Node::kReasons> kReasons{
        "no_place", "too_large", "too_fast", "not_ready", "send_failed"};
    for (std::size_t i = 0; i < kReasons.size(); ++i)
      out.sample(real(counts.passed_over[i]), {{"reason", kReasons[i]}});
    out.gauge("weir_fabric_peers", "Nodes that this one reaches through the fabric",
              real(node_.peers_ready()));
    out.gauge("weir_fabric_prefixes", "This node's prefixes that the switches have",
              real(node_.prefixes_offered()));
    out.gauge("weir_fabric_pending", "Whether some subscriptions have no flows yet",
              interest_changed_ || covering_ || node_.is_behind() ? 1 : 0);
  }

  Result<> reload(const Setup& setup) override {
    if (setup.config.fabric != settings_) log::warning("changes to [fabric] wait for a restart");
    return {};
  }

 private:
  void note(std::atomic<bool>& change) {
    change = true;
    keeper_.wake();
  }

  void divert(const broker::Message& message, std::vector<std::string_view>& peers) {
    const std::lock_guard lock(mutex_);
    node_.carry(message, peers, monotonic_now());
  }

  void run() {
    pthread_setname_np(pthread_self(), "weir-fabric");
    Instant deadline = kLongAgo, next_refresh = kLongAgo;
    while (!stopping_) {
      std::array<pollfd, 2> watched{{{socket_.fd(), POLLIN}, {waker_.fd(), POLLIN}}};
      poll(watched.data(), watched.size(), net::poll_timeout_ms(deadline));
      if (watched[1].revents != 0) waker_.clear();
      if (watched[0].revents != 0) take_datagrams();
      const Instant now = monotonic_now();
      const std::lock_guard lock(mutex_);
      if (now >= next_refresh) {
        if (const std::optional<std::size_t> mtu = socket_.refresh()) node_.set_mtu(*mtu);
        next_refresh = now + kSecond;
      }
      deadline = node_.advance(now);
      if (std::optional<std::string> offer = node_.take_offer()) {
        offer_ = std::move(offer);
        keeper_.wake();
      }
    }
  }

  void take_datagrams() {
    std::vector<broker::SharedMessage> kept;
    std::array<char, 65536> room;
    for (std::size_t i = 0; i < kDatagramsInTurn; ++i) {
      const std::optional<std::string_view> datagram = socket_.receive(room);
      if (!datagram) break;
      const std::lock_guard lock(mutex_);
      if (const auto message = node_.receive(*datagram, monotonic_now()))
        kept.push_back(broker::share(*message));
    }
    if (kept.empty()) return;
    broker::Commit commit;
    for (const broker::SharedMessage& message : kept) commit.messages.push_back(*message);
    if (const Result<> done = broker_.commit(std::move(commit)); !done)
      log::warning("events from the fabric were dropped: {}", done.error().message);
  }

  Micros keep_up() {
    std::unique_lock lock(mutex_);
    std::optional<std::string> offer = std::exchange(offer_, std::nullopt);
    lock.unlock();
    if (offer) network_.put(kEntry, std::move(*offer));
    if (entries_changed_.exchange(false)) read_offers();
    if (!interest_changed_) return kNever;
    if (const Micros wait = next_listing_ - monotonic_now(); wait > 0) return wait;
    follow_interest();
    return 0;
  }

  void read_offers() {
    std::map<std::string, std::string> offers;
    for (mesh::Entry& entry : network_.entries(kEntry))
      if (entry.key == kEntry && entry.writer != network_.self().name)
        offers[entry.writer] = std::move(entry.value);
    const std::lock_guard lock(mutex_);
    node_.set_offers(offers);
  }

  void follow_interest() {
    covering_ = true;
    interest_changed_ = false;
    const Instant start = monotonic_now();
    std::vector<broker::Interest> listed = broker_.interest();
    std::vector<broker::Interest> added, removed;
    std::ranges::set_difference(listed, interest_, std::back_inserter(added), {}, &broker::Interest::text,
                                &broker::Interest::text);
    std::ranges::set_difference(interest_, listed, std::back_inserter(removed), {}, &broker::Interest::text,
                                &broker::Interest::text);
    interest_ = std::move(listed);
    // A listing costs as much as there are subscriptions, so it gets a small share of the time.
    next_listing_ = start + std::min(kSecond, 10 * (monotonic_now() - start));
    for (const broker::Interest& each : added) change(each, &fabric::Node::subscribe);
    for (const broker::Interest& each : removed) change(each, &fabric::Node::unsubscribe);
    waker_.wake();
    covering_ = false;
  }

  // A shared subscription's messages name the group that they are for, and so take the cluster's path.
  void change(const broker::Interest& interest,
              void (fabric::Node::*apply)(std::span<const fabric::Prefix>)) {
    const std::optional<mqtt::SharedFilter> parsed = mqtt::parse_subscription(interest.text);
    if (!parsed || !parsed->group.empty() || stopping_) return;
    const std::vector<fabric::Prefix> cover = node_.schema().cover(parsed->filter, parsed->condition());
    const std::lock_guard lock(mutex_);
    (node_.*apply)(cover);
  }

  broker::LocalBroker& broker_;
  mesh::Network& network_;
  const fabric::Settings settings_;
  fabric::NodeSocket socket_;
  std::mutex mutex_;
  fabric::Node node_;
  std::optional<std::string> offer_;  // On its way to the cluster.

  std::vector<broker::Interest> interest_;
  Instant next_listing_ = kLongAgo;
  std::atomic<bool> interest_changed_ = true;
  std::atomic<bool> entries_changed_ = true;
  std::atomic<bool> covering_ = false;
  std::atomic<bool> stopping_ = false;
  net::Waker waker_;
  mesh::Worker keeper_;
  std::thread thread_;
  std::unique_ptr<broker::Consumer> consumer_;
  std::unique_ptr<mesh::Listening> watching_;
};

}  // namespace

Result<std::unique_ptr<Service>> open_fabric_service(Server& server, mesh::Network* network) {
  const fabric::Settings& settings = server.setup().config.fabric;
  if (network == nullptr) return std::make_unique<Service>();
  if (settings.interface.empty()) {
    // An earlier run may have been on the fabric.
    const std::vector<mesh::Entry> entries = network->entries(kEntry);
    if (std::ranges::count(entries, network->self().name, &mesh::Entry::writer) != 0)
      network->put(kEntry, {});
    return std::make_unique<Service>();
  }
  fabric::Schema schema = WEIR_TRY(fabric::Schema::load(settings));
  const std::string key = WEIR_TRY(fabric::load_key(settings.key_file));
  fabric::NodeSocket socket = WEIR_TRY(fabric::NodeSocket::open(settings.interface, settings.port));
  auto service = std::make_unique<FabricService>(server, *network, std::move(schema), key, std::move(socket));
  WEIR_TRY(service->start());
  return service;
}

}  // namespace weir::server
