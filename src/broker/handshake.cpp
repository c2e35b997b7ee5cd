#include "broker/handshake.h"

#include "base/log.h"
#include "broker/delivery.h"
#include "broker/output.h"
#include "broker/peers.h"
#include "broker/routing.h"
#include "broker/sessions.h"
#include "mqtt/portable.h"

namespace weir::broker {
namespace {

using mqtt::Property;
using mqtt::Reason;

constexpr std::size_t kBareConnackBytes = 5;

std::optional<std::string> owned(std::optional<std::string_view> text) {
  return text ? std::optional<std::string>(*text) : std::nullopt;
}

void refuse(State& state, Client& client, Reason reason, std::string_view why) {
  ++state.counts.connections_refused;
  const bool has_older_code = reason != Reason::kMalformedPacket && reason != Reason::kProtocolError &&
                              reason != Reason::kTopicNameInvalid;
  if (client.version == mqtt::Version::k5 ? client.max_packet_bytes >= kBareConnackBytes : has_older_code)
    send(state, client, mqtt::Connack{false, reason});
  close(state, client, std::nullopt, why);
}

// Nothing while the answer is being worked out on another thread.
std::optional<access::Verdict> authenticate(State& state, Client& client, const mqtt::Connect& connect) {
  if (client.certified_user) return access::Verdict::kAccepted;
  if (client.verdict) return client.verdict;
  if (!state.policy->checks_passwords() || !connect.username) {
    return state.policy->authenticate(connect.username, connect.password);
  }
  if (state.password_checks.size() >= state.settings.connections) {
    refuse(state, client, Reason::kServerBusy, "too many passwords are waiting to be checked");
    return std::nullopt;
  }
  state.password_checks.push_back({client.id, owned(connect.username), owned(connect.password)});
  pause(state, client, Client::Pause::kAuthenticating);
  return std::nullopt;
}

std::uint32_t session_expiry(const mqtt::Connect& connect) {
  if (connect.version != mqtt::Version::k5) return connect.clean_start ? 0 : mqtt::kNeverExpires;
  return connect.properties.number(Property::kSessionExpiry).value_or(0);
}

std::unique_ptr<Will> make_will(const mqtt::Publish& will) {
  std::string forwarded;
  will.properties.append_forwarded(forwarded);
  return std::make_unique<Will>(
      Will{share({will.topic, will.payload, forwarded, 0, kNever, will.qos, will.retain}),
           will.properties.number(Property::kWillDelay).value_or(0),
           will.properties.number(Property::kMessageExpiry)});
}

// Takes the identifier from whoever has it, and returns the session if there is one to go on with.
Session* take_over(State& state, const Client& client, std::string_view name, bool clean_start) {
  Session* session = state.find_named(name, false);
  if (session != nullptr && session->client != nullptr) {
    close(state, *session->client, Reason::kSessionTakenOver,
          "its session was taken over by " + client.address);
    session = state.find_named(name, false);
  }
  if (session == nullptr || !clean_start) return session;
  end_session(state, *session);
  return nullptr;
}

void attach(State& state, Client& client, Session& session, const mqtt::Connect& connect) {
  state.set_timer(session.timer, {kNever, Timer::Kind::kSession, session.id});
  session.client = &client;
  count_attendance(state, session, 1);
  session.since = state.now.wall;
  session.expiry_seconds = session_expiry(connect);
  session.username = client.certified_user ? *client.certified_user : owned(connect.username);
  replace_will(state, session, connect.will ? make_will(*connect.will) : nullptr);
  session.window.restart();
  refresh_permissions(state, session);
  state.journal.note_record(session);

  client.session = &session;
  client.stage = Client::Stage::kConnected;
  ++state.counts.connections_accepted;
  state.counts.clients_maximum = std::max(state.counts.clients_maximum, ++state.counts.clients_connected);
}

void adopt_limits(Client& client, mqtt::Properties asked) {
  client.receive_maximum = static_cast<std::uint16_t>(std::min<std::uint32_t>(
      asked.number(Property::kReceiveMaximum).value_or(kReceiveMaximum), kReceiveMaximum));
  client.wants_reasons = asked.number(Property::kRequestProblemInformation) != 0;
  client.max_packet_bytes =
      std::min(asked.number(Property::kMaximumPacketSize).value_or(UINT32_MAX), mqtt::kLargestPacketBytes);
  if (const auto aliases = asked.number(Property::kTopicAliasMaximum).value_or(0); aliases > 0) {
    client.aliases = std::make_unique<mqtt::TopicAliases>(aliases);
  }
}

std::string session_name(const State& state, const Client& client, const mqtt::Connect& connect) {
  return connect.client_id.empty() ? fmt::format("{}{}", state.assigned_id_prefix, client.id)
                                   : std::string(connect.client_id);
}

Micros granted_keep_alive(const State& state, const mqtt::Connect& connect) {
  const Micros asked = connect.keep_alive_seconds * kSecond, longest = state.settings.max_keep_alive;
  const bool imposes = longest > 0 && connect.version == mqtt::Version::k5 && (asked == 0 || asked > longest);
  return imposes ? longest : asked;
}

// The properties of its CONNACK; nothing if the client takes no packet of that size.
std::optional<std::string> server_terms(const State& state, const Client& client,
                                        const mqtt::Connect& connect) {
  std::string told;
  mqtt::add_property(told, Property::kReceiveMaximum, kReceiveMaximum);
  mqtt::add_property(told, Property::kTopicAliasMaximum, mqtt::TopicAliases::kMaximum);
  mqtt::add_property(told, Property::kMaximumPacketSize,
                     static_cast<std::uint32_t>(state.settings.packet_bytes));
  if (connect.client_id.empty())
    mqtt::add_property(told, Property::kAssignedClientId, session_name(state, client, connect));
  if (const Micros granted = granted_keep_alive(state, connect);
      granted != connect.keep_alive_seconds * kSecond)
    mqtt::add_property(told, Property::kServerKeepAlive, static_cast<std::uint32_t>(granted / kSecond));
  const std::size_t needed = told.size();
  if (kBareConnackBytes + needed > client.max_packet_bytes) return std::nullopt;
  mqtt::add_user_property(told, "weir", "1");  // Tells a bridge that it may send arrival times.
  if (kBareConnackBytes + told.size() > client.max_packet_bytes) told.resize(needed);
  return told;
}

bool has_room_for_session(State& state, const mqtt::Connect& connect) {
  if (!connect.clean_start && state.find_named(connect.client_id, false) != nullptr) return true;
  if (session_expiry(connect) == 0) return true;
  return state.sessions.size() < state.settings.sessions &&
         !(state.journal.refuses() && is_disk_behind(state));
}

bool has_room_for_will(State& state, const mqtt::Connect& connect) {
  if (!connect.will) return true;
  const Session* earlier = state.find_named(connect.client_id, false);
  const std::size_t freed = earlier == nullptr ? 0 : will_cost(earlier->will.get());
  const std::size_t cost = will_cost(make_will(*connect.will).get());
  return cost <= freed || state.counts.will_bytes - freed + cost <= state.settings.will_bytes;
}

void accept(State& state, Client& client, const mqtt::Connect& connect, std::string_view terms) {
  const std::string name = session_name(state, client, connect);
  const Session* earlier = state.find_named(name, false);
  const bool was_stored = earlier != nullptr && earlier->durable;
  Session* session = take_over(state, client, name, connect.clean_start);
  const bool present = session != nullptr;
  if (!present) {
    session = &create_session(state, name, false);
    session->durable = session_expiry(connect) > 0;
  }
  attach(state, client, *session, connect);
  if (was_stored && !present) {
    // If a crash brought the old session back, its QoS 2 identifiers would swallow new messages.
    client.connack_commit = state.journal.await();
    hold_output(state, client, false);
  }
  send(state, client, mqtt::Connack{present, Reason::kSuccess, {terms}});
  client.silence_limit = granted_keep_alive(state, connect) * 3 / 2;  // [MQTT-3.1.2-22]
  client.heard = state.now.instant;
  arm_client_timer(state, client);
  log::info("{} connected{}", label(client), session->username ? " as '" + *session->username + "'" : "");
  pump(state, *session);
}

}  // namespace

void on_connect(State& state, Client& client, const mqtt::Frame& frame) {
  client.version = mqtt::claimed_version(frame);
  const auto connect = mqtt::decode_connect(frame);
  if (!connect) return refuse(state, client, connect.error().reason, connect.error().detail);
  client.version = connect->version;
  client.is_bridge = connect->from_bridge;
  adopt_limits(client, connect->properties);
  if (connect->properties.text(Property::kAuthenticationMethod)) {
    return refuse(state, client, Reason::kBadAuthenticationMethod, "extended authentication is not offered");
  }
  if (connect->properties.text(Property::kAuthenticationData)) {
    return refuse(state, client, Reason::kProtocolError, "there is authentication data without a method");
  }
  if (connect->will && !mqtt::is_portable(*connect->will)) {
    return refuse(state, client, Reason::kMalformedPacket, "the will has a control character");
  }
  if (connect->client_id.empty() && !connect->clean_start && client.version != mqtt::Version::k5) {
    return refuse(state, client, Reason::kClientIdNotValid, "a persistent session needs a client identifier");
  }
  const auto verdict = authenticate(state, client, *connect);
  if (!verdict) return;
  if (verdict == access::Verdict::kCredentialsNeeded) {
    return refuse(state, client, Reason::kNotAuthorized, "anonymous clients are not allowed");
  }
  if (verdict == access::Verdict::kBadCredentials) {
    return refuse(state, client, Reason::kBadCredentials,
                  fmt::format("bad user name or password for '{}'", connect->username.value_or("")));
  }
  if (!has_room_for_session(state, *connect)) {
    return refuse(state, client, Reason::kQuotaExceeded, "there is no room for another persistent session");
  }
  if (!has_room_for_will(state, *connect))
    return refuse(state, client, Reason::kQuotaExceeded, "wills are at their limit");
  const std::optional<std::string> terms = server_terms(state, client, *connect);
  if (!terms)
    return refuse(state, client, Reason::kPacketTooLarge, "its Maximum Packet Size is too small for CONNACK");
  accept(state, client, *connect, *terms);
}

void on_password_checked(State& state, std::uint64_t client_id, access::Verdict verdict) {
  Client* client = state.find_client(client_id);
  if (client == nullptr) return;
  client->verdict = verdict;
  resume(state, *client);
}

}  // namespace weir::broker
