#include "mesh/nats_network.h"

#include <algorithm>

#include "access/secret.h"
#include "base/log.h"
#include "mesh/callback.h"
#include "mesh/membership.h"
#include "mesh/stream_log.h"

namespace weir::mesh {
namespace {

constexpr Micros kJoinPatience = 3 * kSecond, kSyncPatience = 10 * kSecond;
constexpr Micros kBeatInterval = kSecond, kPulseInterval = 2 * kSecond, kRetryInterval = 250 * kMillisecond;
constexpr Micros kLately = 5 * kSecond, kRepairInterval = 15 * kSecond;

std::string signal_subject(const Site& site, std::string_view subject) {
  return fmt::format("weir.to.{}~.{}", site, subject);
}

class NatsNetwork final : public Network {
 public:
  NatsNetwork(Settings settings, broker::LocalBroker& broker)
      : settings_(std::move(settings)),
        broker_(broker),
        entries_(settings_.node, broker, [this] { notifier_.wake(); }),
        membership_(settings_, entries_, [this] { notifier_.wake(); }) {}

  ~NatsNetwork() override {
    const auto workers = {&sharer_, &pulse_, &prober_, &heart_, &notifier_};
    for (Worker* worker : workers) worker->ask_to_stop();
    for (Worker* worker : workers) worker->stop();
    hellos_.clear();
    subscriptions_.clear();
  }

  Result<> open() {
    WEIR_TRY(entries_.load());
    const std::string store = WEIR_TRY(broker_.read("cluster.meta", "store")).value_or(access::random_hex(8));
    WEIR_TRY(broker_.commit({.changes = {store::Change::put("cluster.meta", "store", store)}}));
    membership_.introduce(store);

    const Instant deadline = monotonic_now() + kJoinPatience;
    for (Connection* connection : {&core(), &home()}) {
      connection->await_attempt(deadline);
      if (const Connection::State state = connection->state(); state.refused) return fail("{}", state.error);
    }
    subscriptions_.push_back(core().subscribe(Entries::kAnnouncements, [this](const Incoming& announcement) {
      if (entries_.on_announcement(announcement.bytes)) sharer_.wake();
    }));
    subscriptions_.push_back(core().subscribe(Membership::kHeartbeats, [this](const Incoming& heartbeat) {
      if (membership_.on_heartbeat(heartbeat)) sharer_.wake();
    }));
    // A node that knows what the others want before it serves clients misses nothing.
    share();
    WEIR_TRY(check_admitted());
    if (attached_ != 0 || settings_.leaf) pulse();
    notifier_.start("weir-members", [this] { return notify(); });
    sharer_.start("weir-entries", [this] { return share(); });
    heart_.start("weir-heart", [this] { return beat(); });
    pulse_.start("weir-pulse", [this] { return pulse(); });
    prober_.start("weir-probe", [this] {
      membership_.probe_silent();
      return kRetryInterval;
    });
    return {};
  }

  const Member& self() const override { return membership_.self(); }
  std::vector<Member> members() const override { return membership_.members(); }
  Result<> forget(const std::string& node) override {
    return membership_.forget(node).map([this] { sharer_.wake(); });
  }
  bool connected() const override { return !refused_ && monotonic_now() - last_pulse_ < kLately; }

  Health health() const override {
    std::unique_lock lock(mutex_);
    Health health{.in_touch = !refused_ && membership_.in_touch(),
                  .caught_up = caught_up_ && !entries_.has_unsent(),
                  .error = refused_ ? refusal_ : pulse_error_,
                  .sent_bytes = traffic_.sent,
                  .received_bytes = traffic_.received};
    const Connection::State own = sites_.at(self().site)->connection.state(),
                            core = sites_.at("")->connection.state();
    health.nats = own.url;
    if (!refused_ && !core.error.empty()) health.error = core.error;
    if (!refused_ && !own.error.empty()) health.error = own.error;
    return health;
  }

  void put(const std::string& key, std::string value) override {
    entries_.put(key, std::move(value));
    sharer_.wake();
  }

  Result<> sync() override {
    WEIR_TRY(broker_.sync());
    for (const Instant deadline = monotonic_now() + kSyncPatience; monotonic_now() < deadline;) {
      const bool cut_off = !connected() || (settings_.leaf && !membership_.in_touch());
      if (cut_off || entries_.await_sent(monotonic_now() + kRetryInterval)) return {};
    }
    return fail("the change is stored on this node, but NATS has not taken it yet");
  }

  std::vector<Entry> entries(std::string_view key_prefix) const override { return entries_.list(key_prefix); }

  std::unique_ptr<Listening> watch(std::function<void()> changed) override {
    const auto callback = std::make_shared<Callback<>>(std::move(changed));
    const std::lock_guard lock(mutex_);
    watchers_.push_back(callback);
    return listening_until([this, callback] {
      callback->cancel();
      const std::lock_guard forgetting(mutex_);
      std::erase(watchers_, callback);
    });
  }

  void signal(const Site& site, std::string_view subject, std::string_view bytes) override {
    if (!refused_) reach(site).connection.publish(signal_subject(site, subject), bytes);
  }

  std::unique_ptr<Listening> listen(const Site& site, std::string_view subject, Handler handler) override {
    return reach(site).connection.subscribe(signal_subject(site, subject),
                                            [this, handler = std::move(handler)](const Incoming& signal) {
                                              if (!refused_) handler(signal.bytes);
                                            });
  }

  std::unique_ptr<Listening> serve(std::string_view service, Responder responder) override {
    return core().subscribe(fmt::format("weir.ask.{}.{}", settings_.node, service),
                            [this, responder = std::move(responder)](const Incoming& request) {
                              if (!refused_)
                                core().publish(std::string(request.reply_to), responder(request.bytes));
                            });
  }

  Result<std::string> ask(std::string_view node, std::string_view service, std::string_view request,
                          Micros timeout) override {
    WEIR_TRY(check_admitted());
    Reply reply = core().request(fmt::format("weir.ask.{}.{}", node, service), request, timeout);
    if (reply.status != Reply::Status::kAnswered)
      return fail("node '{}' did not answer: {}", node, reply.bytes);
    return std::move(reply.bytes);
  }

  std::unique_ptr<Log> log(const LogAddress& address) override {
    return make_log(address, [this, site = address.site] { return jetstream(site); });
  }
  Result<std::vector<std::string>> log_names(const Site& site) override {
    return list_logs(*WEIR_TRY(jetstream(site)));
  }

 private:
  struct Reach {
    Reach(NatsNetwork& network, const Site& site)
        : connection(
              network.settings_, [&network, site] { return network.urls_of(site); }, network.traffic_),
          jetstream(connection, site, site.empty() ? network.settings_.core.size() : 1) {}

    Connection connection;
    JetStream jetstream;
  };

  // Another leaf that cannot be reached directly, as behind a firewall, is reached over its link to the core.
  std::vector<std::string> urls_of(const Site& site) const {
    std::vector<std::string> urls;
    const auto add = [&](const std::string& url) {
      if (!url.empty() && std::ranges::count(urls, url) == 0) urls.push_back(url);
    };
    if (site == self().site) add(settings_.nats);
    if (site == self().site && settings_.leaf) return urls;
    const std::vector<Member> all = members();
    for (const Member& member : all) {
      if (!site.empty() && member.site == site) add(member.nats);
    }
    if (!settings_.leaf) add(settings_.nats);
    for (const std::string& url : settings_.core) add(url);
    for (const Member& member : all) {
      if (member.site.empty() && member.name != settings_.node) add(member.nats);
    }
    return urls;
  }

  Reach& reach(const Site& site) {
    const std::lock_guard lock(mutex_);
    std::unique_ptr<Reach>& found = sites_[site];
    if (!found) found = std::make_unique<Reach>(*this, site);
    return *found;
  }
  Connection& core() { return reach("").connection; }
  Connection& home() { return reach(self().site).connection; }

  Result<JetStream*> jetstream(const Site& site) {
    WEIR_TRY(check_admitted());
    Reach& found = reach(site);
    found.connection.await_attempt(monotonic_now() + kJoinPatience);
    return &found.jetstream;
  }

  Result<> check_admitted() const {
    if (!refused_) return {};
    const std::lock_guard lock(mutex_);
    return fail("{}", refusal_);
  }

  // Until a restart, the node serves only its own clients.
  Micros refuse(std::string why) {
    log::error("cluster: {}", why);
    hellos_.clear();
    const std::lock_guard lock(mutex_);
    refusal_ = std::move(why);
    refused_ = true;
    return kNever;
  }

  Micros share() {
    if (refused_) return kNever;
    if (!named_ || membership_.has_heard_namesake()) {
      const Result<bool> taken = membership_.is_name_taken(core(), named_);
      if (!taken) return kRetryInterval;
      if (*taken)
        return refuse(fmt::format("a running node is already called '{}'; each needs a name of its own",
                                  settings_.node));
      if (!named_) hellos_.push_back(membership_.answer_hellos(core()));
      if (!named_ && settings_.leaf) hellos_.push_back(membership_.answer_hellos(home()));
      named_ = true;
      heart_.wake();
    }
    JetStream& jetstream = reach("").jetstream;
    if (const std::uint64_t generation = core().state().generation; attached_ != generation) {
      if (monotonic_now() < next_attach_) return kRetryInterval;
      const Result<std::uint64_t> protocol = entries_.attach(jetstream);
      next_attach_ = monotonic_now() + kRetryInterval;
      if (!protocol) return kRetryInterval;
      if (*protocol != kProtocol) {
        return refuse(
            fmt::format("the version of node '{}' is incompatible: it speaks protocol {}, and the cluster {}",
                        settings_.node, kProtocol, *protocol));
      }
      attached_ = generation;
    }
    membership_.return_if_forgotten();
    caught_up_ = entries_.exchange(jetstream).has_value();
    if (caught_up_) return kBeatInterval;
    attached_ = 0;
    return kRetryInterval;
  }

  Micros beat() {
    if (named_ && !refused_) membership_.beat(core());
    const std::pair standing(connected(), membership_.in_touch());
    if (std::exchange(standing_, standing) != standing) notifier_.wake();
    return kBeatInterval;
  }

  // Only a write shows that a majority is there. It has a stream of its own, which keeps nothing.
  Micros pulse() {
    if (refused_) return kNever;
    JetStream& jetstream = reach(self().site).jetstream;
    const StreamConfig stream{
        .name = "weir_pulse", .subjects = fmt::format("weir.pulse.{}~", self().site), .max_messages = 1};
    Result<> written =
        has_pulse_stream_ ? Result<>() : jetstream.ensure(stream).map([](const StreamInfo&) {});
    if (written) written = jetstream.publish(stream.subjects, {}).map([](const JetStream::Published&) {});
    has_pulse_stream_ = written.has_value();
    const bool was_connected = connected();
    if (written) last_pulse_ = monotonic_now();
    if (written && !settings_.leaf) membership_.on_sign();
    {
      const std::lock_guard lock(mutex_);
      pulse_error_ = written ? "" : written.error().message;
    }
    if (written && !was_connected) notifier_.wake();
    if (!written) return kRetryInterval;
    if (monotonic_now() > next_repair_) {
      reach("").jetstream.add_missing_replicas();
      next_repair_ = monotonic_now() + kRepairInterval;
    }
    return kPulseInterval;
  }

  Micros notify() {
    std::unique_lock lock(mutex_);
    const auto watchers = watchers_;
    lock.unlock();
    for (const auto& watcher : watchers) (*watcher)();
    return kNever;
  }

  const Settings settings_;
  broker::LocalBroker& broker_;
  Traffic traffic_;
  Entries entries_;
  Membership membership_;
  std::atomic<bool> named_ = false;  // No other node had this one's name.
  std::atomic<bool> caught_up_ = false;
  std::atomic<bool> refused_ = false;
  std::atomic<Instant> last_pulse_ = kLongAgo / 2;

  mutable std::mutex mutex_;
  std::string refusal_;
  std::string pulse_error_;
  std::vector<std::shared_ptr<Callback<>>> watchers_;
  std::map<Site, std::unique_ptr<Reach>> sites_;
  std::vector<std::unique_ptr<Listening>> subscriptions_;

  // For share().
  std::vector<std::unique_ptr<Listening>> hellos_;
  std::uint64_t attached_ = 0;  // The generation of the connection over which the entries' stream was found.
  Instant next_attach_ = 0;
  // For beat().
  std::pair<bool, bool> standing_;
  // For pulse().
  bool has_pulse_stream_ = false;
  Instant next_repair_ = 0;

  Worker notifier_, heart_, prober_, pulse_, sharer_;
};

}  // namespace

std::string_view to_text(Member::State state) {
  return state == Member::State::kUp ? "up" : state == Member::State::kDown ? "down" : "unreachable";
}

Result<std::unique_ptr<Network>> open_network(const Settings& settings, broker::LocalBroker& broker) {
  auto network = std::make_unique<NatsNetwork>(settings, broker);
  WEIR_TRY(network->open());
  return network;
}

}  // namespace weir::mesh
