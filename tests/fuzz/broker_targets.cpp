// MQTT's packets, clients' whole sessions, and what the broker stores.
#include "broker/records.h"
#include "broker/restore.h"
#include "broker/routing.h"
#include "broker/sessions.h"
#include "broker/simulation.h"
#include "broker/transport.h"
#include "connectors/bridge_record.h"
#include "connectors/parcel.h"
#include "fuzz/fuzz.h"
#include "mqtt/client_session.h"
#include "mqtt/portable.h"
#include "mqtt/wire.h"
#include "store/message_log.h"

namespace weir::fuzz {
namespace {

using mqtt::PacketType;
using mqtt::Property;
using mqtt::Version;

template <typename Packet>
std::string encoded(const Packet& packet, Version version) {
  std::string bytes;
  if constexpr (std::is_same_v<Packet, mqtt::Connect>) {
    mqtt::encode(bytes, packet);
  } else {
    mqtt::encode(bytes, packet, version);
  }
  return bytes;
}

// Nothing if it does not decode.
std::optional<std::string> encoded_again(const mqtt::Frame& frame, Version version) {
  const auto again = [&](const auto& packet) -> std::optional<std::string> {
    if (!packet) return std::nullopt;
    std::string entries;
    for (const mqtt::PropertyEntry& entry : packet->properties.entries()) entries += entry.encoded;
    WEIR_CHECK(entries == packet->properties.bytes);
    return encoded(*packet, version);
  };
  switch (frame.type) {
    case PacketType::kConnect: return again(mqtt::decode_connect(frame));
    case PacketType::kConnack: return again(mqtt::decode_connack(frame, version));
    case PacketType::kPublish: return again(mqtt::decode_publish(frame, version));
    case PacketType::kSubscribe:
    case PacketType::kUnsubscribe: return again(mqtt::decode_subscribe(frame, version));
    case PacketType::kSuback:
    case PacketType::kUnsuback: return again(mqtt::decode_suback(frame, version));
    case PacketType::kDisconnect: return again(mqtt::decode_disconnect(frame, version));
    case PacketType::kPingreq: return std::string(mqtt::kPingreq);
    case PacketType::kPingresp: return std::string(mqtt::kPingresp);
    case PacketType::kAuth: return std::nullopt;
    default: return again(mqtt::decode_ack(frame, version));
  }
}

// Takes the whole packets off what Weir has sent, which must all be valid.
void check_sent(std::string& bytes, Version version) {
  std::string_view rest = bytes;
  while (true) {
    const mqtt::Frame frame = mqtt::next_frame(rest, mqtt::kLargestPacketBytes).value();
    if (!frame.complete) break;
    WEIR_CHECK(encoded_again(frame, version));
    rest.remove_prefix(frame.size);
  }
  bytes = std::string(rest);
}

// In an input a packet lacks its length, which a mutation would seldom get right.
std::string with_length(std::string_view packet) {
  std::string whole = tagged(take_byte(packet));
  mqtt::WireWriter(whole).varint(packet.size());
  return whole.append(packet);
}

template <typename Packet>
std::string without_length(const Packet& packet, Version version) {
  const std::string whole = encoded(packet, version);
  return whole[0] + std::string(mqtt::next_frame(whole, whole.size()).value().body);
}

std::string properties(std::initializer_list<std::pair<Property, std::uint32_t>> numbers,
                       std::initializer_list<std::pair<Property, std::string_view>> texts = {}) {
  std::string bytes;
  for (const auto& [id, number] : numbers) mqtt::add_property(bytes, id, number);
  for (const auto& [id, text] : texts) {
    id == Property::kUserProperty ? mqtt::add_user_property(bytes, "where", text)
                                  : mqtt::add_property(bytes, id, text);
  }
  return bytes;
}

std::string hello(std::string_view name, Version version) {
  const std::string own = properties({{Property::kSessionExpiry, 100},
                                      {Property::kReceiveMaximum, 3},
                                      {Property::kTopicAliasMaximum, 2},
                                      {Property::kMaximumPacketSize, 900}});
  const std::string wills = properties({{Property::kWillDelay, 5}, {Property::kMessageExpiry, 60}});
  return without_length(mqtt::Connect{version,
                                      name,
                                      false,
                                      30,
                                      "user",
                                      "secret",
                                      mqtt::Publish{"a/gone", "bye", {wills}, 0, 1, true},
                                      {own}},
                        version);
}

std::string subscription(std::string_view filter, std::uint8_t qos, Version version) {
  const std::string own = filter.starts_with("b/")
                              ? properties({}, {{Property::kUserProperty, "v > 1 OR s LIKE 'x%'"}})
                              : properties({{Property::kSubscriptionId, 300}});
  return without_length(mqtt::Subscribe{PacketType::kSubscribe, 7, {{filter, {qos, false, true}}}, {own}},
                        version);
}

std::string publication(std::string_view topic, std::uint16_t id, Version version) {
  const std::string own = properties(
      {{Property::kMessageExpiry, 50}, {Property::kTopicAlias, 1}, {Property::kPayloadFormat, 1}},
      {{Property::kResponseTopic, "r"}, {Property::kCorrelationData, "c"}, {Property::kUserProperty, "u"}});
  const std::string payload = fmt::format(R"({{"v":{},"s":"x"}})", id);
  return without_length(
      mqtt::Publish{topic, payload, {own}, id, static_cast<std::uint8_t>(id % 3), id % 2 == 0}, version);
}

std::string acknowledgement(PacketType type, std::uint16_t id) {
  return without_length(mqtt::Ack{type, id}, Version::k5);
}

void check_topics(std::string_view text, std::string_view topic) {
  const std::optional<mqtt::SharedFilter> parsed = mqtt::parse_subscription(text);
  if (!parsed || !mqtt::is_valid_topic(topic)) return;
  WEIR_CHECK(mqtt::is_valid_filter(parsed->filter));
  if (const std::string condition = parsed->condition(); !condition.empty()) {
    const std::string again = mqtt::where_prefix(condition) + "t";
    if (const auto read = mqtt::parse_subscription(again))
      check_same("conditions", read->condition(), condition);
  }
  int found = 0;
  match::TopicTrie<int> filters, topics;
  filters[parsed->filter] = topics[topic] = 1;
  filters.for_filters_matching(topic, [&](int) { ++found; });
  topics.for_topics_matching(parsed->filter, [&](int) { ++found; });
  check_same("matches by trie", found, mqtt::matches(parsed->filter, topic) ? 2 : 0);
}

// A version and a filter; a topic; then packets, which also go to a client as if from its server.
bool run_mqtt(std::string_view input) {
  Parts parts(input);
  std::string_view filter = parts.take();
  const auto version = static_cast<Version>(3 + take_byte(filter) % 3);
  check_topics(filter, parts.take());
  if (const auto frame = mqtt::next_frame(filter, 1000); frame && frame->complete)
    encoded_again(*frame, version);

  std::optional<mqtt::ClientSession> client;
  const auto on_message = [&](const mqtt::Publish& publish) {
    mqtt::is_portable(publish);
    client->acknowledge(publish.packet_id, publish.qos);
  };
  client.emplace(mqtt::Connect{version, "c"}, mqtt::ClientSession::Events{on_message}, 0);
  bool alive = true, accepted = false;
  for (const std::string_view part : parts.rest()) {
    const std::string packet = with_length(part);
    alive = alive && client->receive(packet, 0);
    if (alive && client->connected() && client->can_publish(2)) client->publish({"t", "p", {}, 0, 2});
    const auto frame = mqtt::next_frame(packet, packet.size());
    if (!frame) continue;
    WEIR_CHECK(frame->complete && frame->size == packet.size());
    WEIR_CHECK(!mqtt::next_frame({packet.data(), packet.size() - 1}, packet.size()).value().complete);
    const std::optional<std::string> once = encoded_again(*frame, version);
    if (!once) continue;
    accepted = true;
    // A server's refusal is read in either version's form, so it may change once more.
    const std::optional<std::string> twice =
        encoded_again(mqtt::next_frame(*once, once->size()).value(), version);
    WEIR_CHECK(twice && (twice == once || frame->type == PacketType::kConnack));
  }
  std::string sent = client->take_output(0);
  check_sent(sent, version);
  return accepted;
}

Texts mqtt_corpus() {
  const std::string terms = properties(
      {{Property::kReceiveMaximum, 2}, {Property::kMaximumQos, 1}, {Property::kServerKeepAlive, 9}},
      {{Property::kAssignedClientId, "id"}, {Property::kReasonString, "why"}});
  Texts corpus;
  for (const Version version : {Version::k31, Version::k311, Version::k5}) {
    for (const std::string& packet :
         {hello("c", version), subscription("a/+", 1, version), publication("a/b", 4, version),
          publication("a/\xc3\xa9", 5, version), acknowledgement(PacketType::kPubrec, 1),
          without_length(mqtt::Suback{PacketType::kSuback, 1, {mqtt::Reason::kGrantedQos1}}, version),
          without_length(mqtt::Disconnect{mqtt::Reason::kServerBusy}, version)}) {
      corpus.push_back(
          join({tagged(static_cast<unsigned>(version), "$share/g/$where/a%2Fb/+/b/#"), "a/b/c",
                without_length(mqtt::Connack{true, {}, {version == Version::k5 ? terms : ""}}, version),
                packet, acknowledgement(PacketType::kPubrel, 5)}));
    }
  }
  return corpus;
}

// A broker with small limits on a fake disk, and the connections of a few clients.
class Scene {
 public:
  enum Step : unsigned { kPacket, kBytes, kHangUp, kWait, kStall, kCrash, kSteps };
  static constexpr unsigned kClients = 3;

  static broker::Settings settings() {
    return {.queue_bytes = 3000,
            .retained_bytes = 4000,
            .channels = {{"urgent", {"a/urgent"}, kMillisecond},
                         {"latest", {"b/#"}, kSecond, broker::Overflow::kLatest},
                         {"strict", {"c/#"}, kNever, broker::Overflow::kRefuse}},
            .queue_memory_bytes = 1000};
  }

  static std::string step(Step step, unsigned client, std::string_view rest = {}) {
    return tagged(step * kClients + client, rest);
  }

  void play(std::string_view part) {
    const unsigned choice = take_byte(part), step = choice / kClients % kSteps;
    Connection*& own = open_[choice % kClients];
    if (step == kPacket || step == kBytes) {
      if (own == nullptr) broker::admit(simulation.state(), (own = &connections_.emplace_back())->client);
      own->unsent += step == kPacket ? with_length(part) : std::string(part);
    }
    if (step == kHangUp) hang_up(own);
    if (step == kWait) simulation.advance(take_byte(part) * kSecond);
    if (step == kStall && own != nullptr) own->stalled = !own->stalled;
    if (step == kCrash) return crash();
    settle();
  }

  void crash() {
    open_.fill(nullptr);
    simulation.crash();
  }

  void leave() {
    for (Connection*& each : open_) hang_up(each);
    simulation.advance(0);
    settle();
  }

  Texts kept() {
    Texts all;
    for (const broker::SharedMessage& message : broker::retained_matching(simulation.state(), "#"))
      all.push_back(fmt::format("{} {} {}", message->topic, message->qos, message->payload));
    for (const auto& [id, session] : simulation.state().sessions) {
      if (session->durable) all.push_back(session->name);
    }
    std::ranges::sort(all);
    return all;
  }

  bool has_sent_a_message = false;

 private:
  struct Connection {
    broker::Client client;
    std::string unsent, unread;
    bool stalled = false;
  };

  void hang_up(Connection*& connection) {
    if (connection != nullptr) broker::close(simulation.state(), connection->client, std::nullopt, {});
    connection = nullptr;
  }

  void exchange(Connection& connection) {
    broker::State& state = simulation.state();
    broker::Client& client = connection.client;
    if (!connection.unsent.empty() || client.has_retry_due())
      connection.unsent.erase(0, broker::receive(state, client, connection.unsent).bytes);
    if (connection.stalled) return broker::on_blocked(state, client, false);
    broker::on_drained(state, client);
    Fifo<broker::Receipt> receipts;
    check_sent(connection.unread.append(client.outbox.take(&receipts).view()), client.version);
    has_sent_a_message |= !receipts.empty();
  }

  void settle() {
    for (int round = 0; round < 2; ++round) {
      for (Connection*& each : open_) {
        if (each != nullptr && each->client.stage == broker::Client::Stage::kClosed) each = nullptr;
        if (each != nullptr) exchange(*each);
      }
      while (simulation.run_task()) {
      }
      simulation.commit();
    }
    std::uint64_t queued = 0;
    for (const auto& [id, session] : simulation.state().sessions)
      queued += session->total(&broker::Queue::memory_bytes);
    check_same<std::uint64_t>("queues' bytes and their count", queued,
                              simulation.state().counts.queue_memory_bytes);
  }

  std::list<Connection> connections_;
  std::array<Connection*, kClients> open_{};

 public:
  broker::Simulation simulation{settings()};  // Last, since it points to the clients.
};

bool run_mqtt_sessions(std::string_view input) {
  Scene scene;
  Parts parts(input);
  for (const std::string_view part : parts.rest()) scene.play(part);
  scene.leave();
  const Texts kept = scene.kept();
  scene.crash();
  check_same("sessions and retained messages after a restart", scene.kept(), kept);
  return scene.has_sent_a_message;
}

Texts session_corpus() {
  const auto from = [](unsigned client, std::string_view packet) {
    return Scene::step(Scene::kPacket, client, packet);
  };
  Texts corpus;
  for (const Version version : {Version::k311, Version::k5}) {
    for (const auto& [filter, topic, trouble] : {std::tuple{"a/#", "a/urgent", Scene::kHangUp},
                                                 {"b/+", "b/1", Scene::kStall},
                                                 {"$share/g/c/#", "c/1", Scene::kCrash},
                                                 {"$where/v > 2/#", "d", Scene::kHangUp},
                                                 {"$SYS/broker/clients/#", "e", Scene::kWait}}) {
      Texts steps{from(0, hello("sub", version)), from(0, subscription(filter, 2, version)),
                  from(1, hello("pub", Version::k5))};
      for (std::uint16_t id = 1; id <= 5; ++id) steps.push_back(from(1, publication(topic, id, Version::k5)));
      steps.insert(
          steps.end(),
          {from(1, acknowledgement(PacketType::kPubrel, 2)), from(0, acknowledgement(PacketType::kPubrec, 2)),
           Scene::step(trouble, 0, "\x0b"), from(1, publication(topic, 7, Version::k5)),
           from(2, hello("sub", version)), from(2, acknowledgement(PacketType::kPuback, 1)),
           from(2, subscription("#", 1, version)), Scene::step(Scene::kBytes, 2, mqtt::kPingreq),
           from(2, without_length(mqtt::Subscribe{PacketType::kUnsubscribe, 8, {{"#"}}}, version)),
           from(1, without_length(mqtt::Disconnect{mqtt::Reason::kDisconnectWithWill}, Version::k5))});
      corpus.push_back(join(steps));
    }
  }
  return corpus;
}

// Each part of an input is one of these, or a key and its value in the space that follows them.
enum Stored : unsigned { kQueued, kReferences, kSinkParcel, kBridgeRecord, kFirstSpace };
const Texts& broker_spaces() {
  namespace records = broker::records;
  static const Texts spaces{records::kMeta,     records::kChannels,      records::kSessions,
                            records::kProgress, records::kSubscriptions, records::kRetained};
  return spaces;
}

void read_references(std::string_view entries) {
  store::Database database(":memory:", {});
  database.run_script(store::message_log::kSchema);
  database.run("INSERT INTO blocks VALUES(1, 1, ?)", store::with_checksum("some records"));
  database.run("INSERT INTO queued VALUES(1, 9, 1, 1, ?)", store::with_checksum(std::string(entries)));
  for (const auto& item : store::message_log::read(database, 1, 0, 1000).items)
    WEIR_CHECK(std::string_view("some records").find(item.record) != std::string_view::npos);
  store::message_log::release(database, {1, 9});
  WEIR_CHECK(database.take_status());
}

template <typename Decode>
void check_record(std::string_view bytes, Decode decode) {
  const auto record = decode(bytes);
  if (record) check_same("records", encode(decode(encode(*record)).value()), encode(*record));
}

void add_stored(std::string_view part, store::Transaction& transaction) {
  const unsigned kind = take_byte(part) % (kFirstSpace + broker_spaces().size());
  if (kind == kReferences) return read_references(part);
  if (kind == kSinkParcel) return check_record(part, connectors::decode_parcel);
  if (kind == kBridgeRecord) return check_record(part, connectors::decode_bridge_record);
  ByteReader in(part);
  const std::string key(in.text());
  part.remove_prefix(std::min(part.size(), 1 + key.size()));
  if (kind != kQueued)
    return transaction.changes.push_back(
        store::Change::put(broker_spaces()[kind - kFirstSpace], key, std::string(part)));
  const store::QueueId session = take_byte(part), queue = session << 8 | take_byte(part);
  const std::uint64_t last = transaction.appends.empty() ? 0 : transaction.appends.back().sequence;
  transaction.appends.push_back({last + 1 + take_byte(part), transaction.records.size(), part.size(), 1});
  transaction.recipients.push_back({queue, key});
  transaction.records += part;
}

// The store itself writes the input, so every checksum is right. What it then accepts must serve clients.
bool run_broker_state(std::string_view input) {
  Scene scene;
  store::Transaction transaction;
  Parts parts(input);
  for (const std::string_view part : parts.rest()) add_stored(part, transaction);
  WEIR_CHECK(scene.simulation.store().commit(transaction));
  broker::State trial;
  trial.settings = Scene::settings();
  trial.now = scene.simulation.state().now;
  if (!broker::restore(trial, scene.simulation.store())) return false;

  scene.crash();
  for (const std::string& packet : {hello("sub", Version::k5), acknowledgement(PacketType::kPuback, 1),
                                    acknowledgement(PacketType::kPubcomp, 2),
                                    subscription("#", 2, Version::k5), publication("a/1", 2, Version::k5)})
    scene.play(Scene::step(Scene::kPacket, 0, packet));
  scene.play(Scene::step(Scene::kWait, 0, "\xff"));
  return true;
}

Texts stored_by(std::string_view session) {
  Scene scene;
  Parts parts(session, 12);
  for (const std::string_view part : parts.rest()) scene.play(part);
  store::Store& store = scene.simulation.store();
  const auto keyed = [](unsigned kind, std::string_view key) {
    return tagged(kind, tagged(key.size(), key));
  };
  Texts stored;
  for (unsigned space = 0; space < broker_spaces().size(); ++space) {
    const auto pairs = store.scan({broker_spaces()[space]});
    for (const store::KeyValue& pair : pairs.value())
      stored.push_back(keyed(kFirstSpace + space, pair.key) + pair.value);
  }
  std::uint64_t last = 0;
  const auto queues = store.queues();
  for (const store::QueueSummary& queue : queues.value()) {
    const auto page = store.read_queue(queue.queue, last, SIZE_MAX);
    for (const store::QueuePage::Item& item : page.value().items) {
      const std::uint64_t gap = item.sequence - 1 - std::exchange(last, item.sequence);
      stored.push_back(keyed(kQueued, item.note) +
                       tagged(queue.queue >> 8, tagged(queue.queue, tagged(gap, item.record))));
    }
  }
  return stored;
}

Texts broker_state_corpus() {
  Texts corpus{tagged(kReferences, "\x01\x01\x02\x03\x01n"),
               tagged(kSinkParcel,
                      encode(connectors::Parcel{"r", 1, "run", "a", connectors::FileSinkOptions{}, 1, "x"})),
               tagged(kSinkParcel,
                      encode(connectors::Parcel{"r", 1, "run", "a", connectors::HttpSinkOptions{}, 1, "x"})),
               tagged(kBridgeRecord, encode(connectors::BridgeRecord{"link", {"a/#"}, {"b"}}))};
  for (const std::string& session : session_corpus()) corpus.push_back(join(stored_by(session)));
  return corpus;
}

}  // namespace

std::vector<Target> broker_targets() {
  return {{"mqtt", run_mqtt, mqtt_corpus},
          {"mqtt_sessions", run_mqtt_sessions, session_corpus},
          {"broker_state", run_broker_state, broker_state_corpus}};
}

}  // namespace weir::fuzz
