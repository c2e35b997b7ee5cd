#include "mesh/connection.h"

#include <nats/nats.h>

#include <cstdlib>

#include "access/secret.h"
#include "base/log.h"
#include "mesh/callback.h"

namespace weir::mesh {
namespace {

constexpr std::int64_t kConnectTimeoutMs = 1500, kPingIntervalMs = 2000, kWriteTimeoutMs = 5000;
constexpr Micros kCheckInterval = 250 * kMillisecond, kReturnInterval = 5 * kSecond;

template <typename T, auto destroy>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(destroy), destroy>>;
using OwnedConnection = Owned<natsConnection, natsConnection_Destroy>;
using OwnedMessage = Owned<natsMsg, natsMsg_Destroy>;

// libnats may call back after a subscription has been destroyed, so its closure is a number, not a pointer.
struct Handlers {
  std::mutex mutex;
  std::uintptr_t last = 0;
  std::map<std::uintptr_t, std::shared_ptr<Callback<void*>>> by_id;
};

Handlers& handlers() {
  static auto* const all = new Handlers;  // Outlives libnats's threads.
  return *all;
}

void on_message(natsConnection*, natsSubscription*, natsMsg* message, void* closure) {
  const OwnedMessage owned(message);
  std::unique_lock lock(handlers().mutex);
  const auto found = handlers().by_id.find(reinterpret_cast<std::uintptr_t>(closure));
  if (found == handlers().by_id.end()) return;
  const auto handler = found->second;
  lock.unlock();
  (*handler)(message);
}

void on_error(natsConnection*, natsSubscription*, natsStatus status, void*) {
  log::warning("cluster: NATS reports: {}", natsStatus_GetText(status));
}

std::string_view text_of(const char* text) { return text == nullptr ? "" : text; }

std::string_view bytes_of(natsMsg* message) {
  return {natsMsg_GetData(message), static_cast<std::size_t>(natsMsg_GetDataLength(message))};
}

std::string header_of(natsMsg* message, const char* name) {
  const char* value = nullptr;
  return natsMsgHeader_Get(message, name, &value) == NATS_OK ? value : "";
}

natsStatus set_credentials(natsOptions* options, const Credentials& with, bool secure) {
  natsStatus status = NATS_OK;
  const auto set = [&](bool wanted, auto function, auto... arguments) {
    if (wanted && status == NATS_OK) status = function(options, arguments...);
  };
  set(!with.user.empty(), natsOptions_SetUserInfo, with.user.c_str(), with.password.c_str());
  set(!with.token.empty(), natsOptions_SetToken, with.token.c_str());
  set(!with.file.empty(), natsOptions_SetUserCredentialsFromFiles, with.file.c_str(), nullptr);
  set(secure || !with.ca.empty() || !with.cert.empty(), natsOptions_SetSecure, true);
  set(!with.ca.empty(), natsOptions_LoadCATrustedCertificates, with.ca.c_str());
  set(!with.cert.empty(), natsOptions_LoadCertificatesChain, with.cert.c_str(), with.key.c_str());
  return status;
}

natsStatus connect_to(const Settings& settings, const std::string& url, OwnedConnection& connection) {
  natsOptions* options = nullptr;
  natsStatus status = natsOptions_Create(&options);
  if (status != NATS_OK) return status;
  const Owned<natsOptions, natsOptions_Destroy> owned(options);
  natsOptions_SetName(options, ("weir " + settings.node).c_str());
  natsOptions_SetAllowReconnect(options, false);
  natsOptions_SetSendAsap(options, true);
  natsOptions_SetTimeout(options, kConnectTimeoutMs);
  natsOptions_SetPingInterval(options, kPingIntervalMs);
  natsOptions_SetMaxPingsOut(options, 2);
  natsOptions_SetWriteDeadline(options, kWriteTimeoutMs);
  natsOptions_SetErrorHandler(options, on_error, nullptr);
  status = natsOptions_SetURL(options, url.c_str());
  if (status == NATS_OK) status = set_credentials(options, settings.credentials, url.starts_with("tls:"));
  natsConnection* made = nullptr;
  if (status == NATS_OK) status = natsConnection_Connect(&made, options);
  connection.reset(made);
  return status;
}

Connection::State describe_failure(const Settings& settings, const std::string& url, natsStatus status) {
  std::string detail(text_of(nats_GetLastError(nullptr)));
  if (const std::size_t place = detail.find("): "); place != std::string::npos) detail.erase(0, place + 3);
  if (status == NATS_CONNECTION_AUTH_FAILED) {
    const std::string& user = settings.credentials.user;
    return {.error = fmt::format("the NATS server at {} refused the credentials of node '{}'{}", url,
                                 settings.node, user.empty() ? "" : fmt::format(" (user '{}')", user)),
            .refused = true};
  }
  // Other TLS errors may be no more than a connection that broke.
  const bool distrusted = status == NATS_SECURE_CONNECTION_WANTED ||
                          status == NATS_SECURE_CONNECTION_REQUIRED ||
                          (status == NATS_SSL_ERROR && detail.find("certificate") != std::string::npos);
  if (distrusted) {
    return {.error = fmt::format("node '{}' and the NATS server at {} do not agree on TLS: {}", settings.node,
                                 url, detail),
            .refused = true};
  }
  // In TLS 1.3 a client learns that its certificate was refused only by being hung up on.
  if (!settings.credentials.cert.empty() && (status == NATS_IO_ERROR || status == NATS_PROTOCOL_ERROR)) {
    return {.error = fmt::format(
                "the NATS server at {} hung up on node '{}'; it may not accept the certificate '{}'", url,
                settings.node, settings.credentials.cert)};
  }
  return {.error = fmt::format("cannot reach the NATS server at {}: {}", url, natsStatus_GetText(status))};
}

}  // namespace

struct Connection::Link {
  void subscribe(std::uintptr_t id, const std::string& subject) {
    natsSubscription* made = nullptr;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    natsConnection_Subscribe(&made, connection.get(), subject.c_str(), on_message,
                             reinterpret_cast<void*>(id));
    subscriptions[id].reset(made);
  }

  OwnedConnection connection;
  std::map<std::uintptr_t, Owned<natsSubscription, natsSubscription_Destroy>> subscriptions;
};

Connection::Connection(const Settings& settings, Urls urls, Traffic& traffic)
    : settings_(settings),
      urls_(std::move(urls)),
      traffic_(traffic),
      inbox_("_INBOX." + access::random_hex(6) + '.') {
  state_.error = "not connected to NATS yet";
  replies_ = subscribe_raw(inbox_ + '*', [this](void* message) { on_reply(message); });
  worker_.start("weir-nats", [this] { return maintain(); });
}

Connection::~Connection() {
  worker_.stop();
  replies_.reset();
}

void Connection::await_attempt(Instant deadline) {
  std::unique_lock lock(mutex_);
  attempted_.wait_for(lock, std::chrono::microseconds(deadline - monotonic_now()),
                      [this] { return has_attempted_; });
}

Connection::State Connection::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

std::shared_ptr<Connection::Link> Connection::link() const {
  const std::lock_guard lock(mutex_);
  return link_;
}

Micros Connection::maintain() {
  std::shared_ptr<Link> current = link();
  const std::string url = state().url;
  if (current && natsConnection_IsClosed(current->connection.get())) {
    log::warning("cluster: lost the connection to the NATS server at {}", url);
    adopt(current = nullptr, {.error = fmt::format("lost the connection to the NATS server at {}", url)});
  }
  if (current && monotonic_now() < next_return_) return kCheckInterval;
  std::optional<State> failure;
  for (const std::string& candidate : urls_()) {
    if (current && (candidate == url || failure)) break;
    const auto fresh = std::make_shared<Link>();
    const natsStatus status = connect_to(settings_, candidate, fresh->connection);
    if (status == NATS_OK) {
      log::info("cluster: connected to the NATS server at {}", candidate);
      adopt(current = fresh, {.url = candidate});
      break;
    }
    const State outcome = describe_failure(settings_, candidate, status);
    if (!failure || (outcome.refused && !failure->refused)) failure = outcome;
  }
  next_return_ = monotonic_now() + kReturnInterval;
  if (current) return kCheckInterval;
  if (!failure) failure = State{.error = "no NATS server is known for that site"};
  if (failure->error != state().error) log::warning("cluster: {}", failure->error);
  adopt(nullptr, *failure);
  return failure->refused ? kReturnInterval : 2 * kCheckInterval;
}

void Connection::adopt(const std::shared_ptr<Link>& link, State state) {
  const std::lock_guard subscribing(subscribing_);
  // The old subscriptions end first, or a message could come by both.
  const std::shared_ptr<Link> old = this->link();
  if (old) old->subscriptions.clear();
  if (link) {
    for (const auto& [id, subject] : subjects_) link->subscribe(id, subject);
  }
  const std::lock_guard lock(mutex_);
  state.generation = state_.generation + (link ? 1 : 0);
  state_ = std::move(state);
  link_ = link;
  for (auto& [id, promise] : std::exchange(requests_, {}))
    promise.set_value({.bytes = "the connection to NATS was lost"});
  has_attempted_ = true;
  attempted_.notify_all();
}

bool Connection::publish(const std::string& subject, std::string_view bytes) {
  const std::shared_ptr<Link> current = link();
  if (!current || natsConnection_Publish(current->connection.get(), subject.c_str(), bytes.data(),
                                         static_cast<int>(bytes.size())) != NATS_OK)
    return false;
  traffic_.sent += bytes.size();
  return true;
}

std::unique_ptr<Listening> Connection::subscribe_raw(const std::string& subject,
                                                     std::function<void(void*)> handler) {
  const auto callback = std::make_shared<Callback<void*>>(std::move(handler));
  std::unique_lock registering(handlers().mutex);
  const std::uintptr_t id = ++handlers().last;
  handlers().by_id[id] = callback;
  registering.unlock();

  const std::lock_guard subscribing(subscribing_);
  subjects_[id] = subject;
  if (const auto current = link()) current->subscribe(id, subject);
  return listening_until([this, id, callback] {
    callback->cancel();
    const std::scoped_lock lock(subscribing_, handlers().mutex);
    handlers().by_id.erase(id);
    subjects_.erase(id);
    if (const auto current = link()) current->subscriptions.erase(id);
  });
}

std::unique_ptr<Listening> Connection::subscribe(const std::string& subject,
                                                 std::function<void(const Incoming&)> handler) {
  return subscribe_raw(subject, [this, handler = std::move(handler)](void* raw) {
    auto* message = static_cast<natsMsg*>(raw);
    traffic_.received += bytes_of(message).size();
    handler({text_of(natsMsg_GetSubject(message)), text_of(natsMsg_GetReply(message)), bytes_of(message)});
  });
}

void Connection::on_reply(void* raw) {
  auto* message = static_cast<natsMsg*>(raw);
  traffic_.received += bytes_of(message).size();
  Reply reply{Reply::Status::kAnswered, std::string(bytes_of(message)), header_of(message, "Nats-Subject"),
              std::strtoull(header_of(message, "Nats-Sequence").c_str(), nullptr, 10)};
  if (const std::string status = header_of(message, "Status"); status == "503") {
    reply = {Reply::Status::kNobodyListens, "nothing in the cluster answers that now"};
  } else if (!status.empty()) {
    reply = {status == "404" ? Reply::Status::kNotFound : Reply::Status::kFailed,
             header_of(message, "Description")};
  }
  const std::uint64_t id = std::strtoull(natsMsg_GetSubject(message) + inbox_.size(), nullptr, 10);
  const std::lock_guard lock(mutex_);
  if (auto request = requests_.extract(id)) request.mapped().set_value(std::move(reply));
}

Connection::Pending Connection::send(const std::string& subject, std::string_view bytes,
                                     const Headers& headers) {
  std::unique_lock lock(mutex_);
  const std::uint64_t id = ++last_request_;
  const std::shared_ptr<Link> current = link_;
  Pending pending;
  pending.reply_ = requests_[id].get_future();
  lock.unlock();
  pending.registration_ = listening_until([this, id] {
    const std::lock_guard forgetting(mutex_);
    requests_.erase(id);
  });

  natsMsg* message = nullptr;
  natsStatus status = !current
                          ? NATS_CONNECTION_CLOSED
                          : natsMsg_Create(&message, subject.c_str(), (inbox_ + std::to_string(id)).c_str(),
                                           bytes.data(), static_cast<int>(bytes.size()));
  const OwnedMessage owned(message);
  for (const auto& [name, value] : headers) {
    if (status == NATS_OK) status = natsMsgHeader_Set(message, name, value.c_str());
  }
  if (status == NATS_OK) status = natsConnection_PublishMsg(current->connection.get(), message);
  if (status == NATS_OK) {
    traffic_.sent += bytes.size();
    return pending;
  }
  lock.lock();
  if (auto request = requests_.extract(id))
    request.mapped().set_value(
        {.bytes = link_ ? fmt::format("NATS: {}", natsStatus_GetText(status)) : state_.error});
  return pending;
}

bool Connection::Pending::comes_by(Instant deadline) const {
  return reply_.wait_for(std::chrono::microseconds(deadline - monotonic_now())) == std::future_status::ready;
}

Reply Connection::Pending::wait(Instant deadline) {
  if (!comes_by(deadline)) return {.bytes = "NATS did not answer in time"};
  return reply_.get();
}

std::optional<Reply::Status> Connection::probe(const Settings& settings, const std::string& url,
                                               const std::string& subject) {
  constexpr std::int64_t kAnswerTimeoutMs = 700;
  OwnedConnection connection;
  if (connect_to(settings, url, connection) != NATS_OK) return std::nullopt;
  natsMsg* answer = nullptr;
  const natsStatus status =
      natsConnection_Request(&answer, connection.get(), subject.c_str(), "", 0, kAnswerTimeoutMs);
  const OwnedMessage owned(answer);
  return status == NATS_OK ? Reply::Status::kAnswered : Reply::Status::kNobodyListens;
}

}  // namespace weir::mesh
