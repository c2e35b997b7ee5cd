#include "connectors/bridge.h"

#include <algorithm>
#include <random>

#include "base/check.h"
#include "base/log.h"
#include "connectors/backoff.h"

namespace weir::connectors {
namespace {

constexpr Micros kFirstBackoff = 250 * kMillisecond;
constexpr Micros kSteadyConnection = 10 * kSecond;  // One that lasts this long resets the back-off.
constexpr Micros kCongestionCheck = 20 * kMillisecond;
constexpr Micros kGoodbye = kSecond;
constexpr std::size_t kTakeAtOnce = 64;
constexpr std::size_t kMaxUnsentBytes = 1 << 20;
constexpr std::uint32_t kReceiveMaximum = 1000;

bool contains(const std::vector<std::string>& list, const std::string& item) {
  return std::ranges::find(list, item) != list.end();
}

// So that a fleet of bridges does not return to a restarted hub all at once.
Micros with_jitter(Micros wait) {
  std::random_device random;
  return std::uniform_int_distribution<Micros>(wait / 2, wait)(random);
}

}  // namespace

Bridge::Bridge(broker::LocalBroker& broker, BridgeSettings settings, BridgeRecord record,
               std::uint64_t packet_size)
    : broker_(broker),
      settings_(std::move(settings)),
      packet_size_(packet_size),
      record_(std::move(record)),
      route_(settings_, record_.link),
      sender_(settings_, route_, echoes_),
      receiver_(route_, echoes_, [waker = waker_] { waker->wake(); }),
      state_{.name = settings_.name, .url = settings_.url.origin()} {}

Bridge::~Bridge() {
  ask_to_stop();
  if (thread_.joinable()) thread_.join();
}

void Bridge::ask_to_stop() {
  stopping_ = true;
  waker_->wake();
}

Result<> Bridge::open() {
  consumer_ = WEIR_TRY(broker_.open_consumer({.name = consumer_name(settings_.name),
                                              .durable = true,
                                              .log_qos0 = settings_.store_qos0,
                                              .ready = [waker = waker_] { waker->wake(); }}));
  const std::vector<std::string> filters = route_.local_filters();
  WEIR_TRY(consumer_->set_filters(filters));
  retained_pending_ = filters != record_.retained_sent;
  // A filter that is new starts with the present state of its topics.
  for (const std::string& filter : filters) {
    if (contains(record_.retained_sent, filter)) continue;
    for (broker::SharedMessage& message : broker_.retained(filter)) sender_.add({std::move(message)});
  }
  release();
  return {};
}

void Bridge::start() {
  thread_ = std::thread([this] { run(); });
}

void Bridge::run() {
  for (int failures = 1; !stopping_; ++failures) {
    Result<> ended = connect();
    if (ended) {
      const Instant connected_at = monotonic_now();
      ended = pump();
      if (monotonic_now() - connected_at >= kSteadyConnection) failures = 1;
    }
    receiver_.commit(broker_, *consumer_);
    release();
    client_ = {};
    if (stopping_) return;

    const Micros wait = with_jitter(backoff(failures, kFirstBackoff, settings_.max_backoff));
    log::warning("bridge {}: {}; trying again in {} ms", settings_.name, ended.error().message,
                 wait / kMillisecond);
    set_state(false, ended.error().message);
    for (const Instant until = monotonic_now() + wait; !stopping_ && monotonic_now() < until;)
      waker_->wait_until(until);
  }
}

Result<> Bridge::connect() {
  health_ = {};
  sender_.start_connection();
  receiver_.start_connection();
  const bool keeps_session = !settings_.in.empty();
  std::string properties;
  if (keeps_session) mqtt::add_property(properties, mqtt::Property::kSessionExpiry, mqtt::kNeverExpires);
  mqtt::add_property(properties, mqtt::Property::kReceiveMaximum, kReceiveMaximum);
  mqtt::add_property(properties, mqtt::Property::kMaximumPacketSize,
                     static_cast<std::uint32_t>(packet_size_));

  net::MqttClient::Options options{.url = settings_.url, .tls = settings_.tls};
  options.connect = {.version = settings_.mqtt5 ? mqtt::Version::k5 : mqtt::Version::k311,
                     .client_id = settings_.client_id.empty() ? record_.link : settings_.client_id,
                     .clean_start = !keeps_session,
                     .keep_alive_seconds = static_cast<std::uint16_t>(settings_.keep_alive / kSecond),
                     .properties = {properties}};
  if (!settings_.username.empty()) options.connect.username = settings_.username;
  if (!settings_.password.empty()) options.connect.password = settings_.password;
  options.cancelled = [this] { return stopping_.load(); };
  options.events = {[this](const mqtt::Publish& publish) {
                      if (health_) health_ = receiver_.on_message(publish, wall_now(), monotonic_now());
                    },
                    [this](std::uint16_t id, mqtt::Reason reason) {
                      if (Result<> taken = sender_.on_published(id, reason, monotonic_now()); !taken)
                        health_ = taken;
                    },
                    [this](const mqtt::Suback& suback) { on_subscribed(suback); }};
  WEIR_TRY(client_.connect(std::move(options)));
  if (client_.session().terms().maximum_qos == 0) {
    return fail("the far side takes only QoS 0, so it would acknowledge nothing");
  }
  log::info("bridge {}: connected to {}", settings_.name, settings_.url.origin());
  if (!client_.session().terms().session_present && !record_.subscribed.empty()) {
    record_.subscribed.clear();
    save_record();
  }
  if (keeps_session && record_.subscribed != route_.remote_filters()) {
    subscribe();
  } else {
    set_state(true);
  }
  return {};
}

void Bridge::subscribe() {
  const std::vector<std::string> wanted = route_.remote_filters();
  mqtt::Subscribe stale{.type = mqtt::PacketType::kUnsubscribe};
  for (const std::string& filter : record_.subscribed) {
    if (!contains(wanted, filter)) stale.filters.push_back({filter, {}});
  }
  if (!stale.filters.empty()) client_.session().subscribe(stale);

  mqtt::SubscriptionOptions options{.qos = 1};
  if (client_.session().version() == mqtt::Version::k5)
    options = {1, true, true, mqtt::RetainHandling::kSendIfNew};
  mqtt::Subscribe fresh;
  for (const std::string& filter : wanted) fresh.filters.push_back({filter, options});
  client_.session().subscribe(fresh);
}

void Bridge::on_subscribed(const mqtt::Suback& suback) {
  const std::vector<std::string> wanted = route_.remote_filters();
  std::string error;
  record_.subscribed.clear();
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (i < suback.reasons.size() && !is_failure(suback.reasons[i])) {
      record_.subscribed.push_back(wanted[i]);
    } else {
      error = fmt::format("the far side refused the subscription to '{}'", wanted[i]);
      log::error("bridge {}: {}", settings_.name, error);
    }
  }
  save_record();
  set_state(true, error);
}

Result<> Bridge::pump() {
  mqtt::ClientSession& session = client_.session();
  while (!stopping_ && health_) {
    waker_->clear();
    receiver_.commit(broker_, *consumer_);
    receiver_.acknowledge(session);
    release();

    const Timestamp wall = wall_now();
    const bool queue_is_empty = client_.unsent_bytes() < kMaxUnsentBytes && !refill();
    sender_.send(session, wall, monotonic_now());
    Instant deadline = queue_is_empty && sender_.empty() ? send_heartbeat(wall) : kNever;
    // The wake that was cleared above may have been the stop's.
    if (sender_.can_release() || stopping_) deadline = kLongAgo;
    if (receiver_.holds_messages()) deadline = std::min(deadline, monotonic_now() + kCongestionCheck);
    WEIR_TRY(client_.exchange(deadline, waker_->fd()));
  }
  if (!health_) return health_;
  return say_goodbye();
}

// Waits briefly for the acknowledgements that are due either way, so that a clean restart repeats nothing.
Result<> Bridge::say_goodbye() {
  const Instant deadline = monotonic_now() + kGoodbye;
  while ((client_.session().in_flight() > 0 || receiver_.owes_acknowledgements()) &&
         monotonic_now() < deadline) {
    WEIR_TRY(client_.exchange(deadline, waker_->fd()));
    waker_->clear();
    receiver_.commit(broker_, *consumer_);
    receiver_.acknowledge(client_.session());
  }
  return client_.close(monotonic_now() + kGoodbye);
}

// False if the broker's queue ran dry.
bool Bridge::refill() {
  std::vector<broker::Delivery> batch;
  const auto add_batch = [&] {
    for (broker::Delivery& delivery : batch) sender_.add(std::move(delivery));
  };
  while (const std::size_t room = sender_.room_for_any(client_.session().terms().receive_maximum)) {
    if (!consumer_->take(batch, std::min(room, kTakeAtOnce))) return false;
    add_batch();
  }
  while (sender_.room() > 0 && consumer_->take_urgent(batch, std::min(sender_.room(), kTakeAtOnce)))
    add_batch();
  return true;
}

void Bridge::release() {
  auto released = sender_.release();
  const bool retained_have_crossed = sender_.empty() || !released.empty();
  if (!released.empty())
    WEIR_CHECK(broker_.commit({.from = consumer_.get(), .acknowledgements = std::move(released)}));
  if (retained_pending_ && retained_have_crossed) {
    retained_pending_ = false;
    record_.retained_sent = route_.local_filters();
    save_record();
  }
}

// Returns when the next one is due.
Instant Bridge::send_heartbeat(Timestamp all_sent_before) {
  if (!client_.session().terms().is_weir || settings_.out.empty()) return kNever;
  if (const Instant now = monotonic_now(); now >= next_heartbeat_) {
    const std::string properties = route_.link_properties(all_sent_before);
    client_.session().publish({.topic = kHeartbeatTopic, .properties = {properties}});
    next_heartbeat_ = now + kSecond;
  }
  return next_heartbeat_;
}

void Bridge::save_record() {
  WEIR_CHECK(
      broker_.commit({.changes = {store::Change::put(kBridgeSpace, settings_.name, encode(record_))}}));
}

void Bridge::set_state(bool connected, std::string error) {
  const std::lock_guard lock(state_mutex_);
  if (connected && !state_.connected) ++state_.connections;
  state_.connected = connected;
  state_.error = std::move(error);
}

BridgeStatus Bridge::status() const {
  const broker::SessionInfo queue = consumer_->info();
  const std::lock_guard lock(state_mutex_);
  BridgeStatus status = state_;
  status.queued = queue.queued_messages + sender_.held().value();
  status.queued_bytes = queue.queued_bytes + sender_.held_bytes().value();
  status.dropped = queue.dropped + receiver_.dropped().value();
  status.sent = sender_.sent().value();
  status.refused = sender_.refused().value();
  status.received = receiver_.received().value();
  return status;
}

}  // namespace weir::connectors
