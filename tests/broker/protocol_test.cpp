#include <gmock/gmock.h>

#include "broker/simulation.h"
#include "broker/system_topics.h"
#include "broker/transport.h"

namespace weir::broker {
namespace {

using mqtt::PacketType;
using mqtt::Property;
using mqtt::Reason;
using testing::ElementsAre;
using testing::IsEmpty;

std::string property(Property id, std::uint32_t number) {
  std::string encoded;
  mqtt::add_property(encoded, id, number);
  return encoded;
}

std::string random_path(std::mt19937& random, bool wildcards) {
  const std::vector<std::string> levels = {"a", "b", "", "$c", "+", "#"};
  std::string path = levels[random() % (wildcards ? 6 : 4)];
  while (path.empty() || (!path.ends_with('#') && random() % 3 != 0))
    path += "/" + levels[random() % (wildcards ? 6 : 4)];
  return path;
}

TEST(TopicTrie, AgreesWithMatchingOneByOneInBothDirections) {
  std::mt19937 random(5);
  for (const bool holds_filters : {true, false}) {
    match::TopicTrie<std::string> trie;
    std::set<std::string> paths;
    for (int step = 0; step < 1500; ++step) {
      const std::string path = random_path(random, holds_filters);
      if (random() % 2 == 0) {
        trie[path] = *paths.insert(path).first;
      } else {
        trie.erase(path);
        paths.erase(path);
      }
      const std::string probe = random_path(random, !holds_filters);
      std::multiset<std::string> found;
      std::multiset<std::string> expected;
      const auto collect = [&](const std::string& each) { found.insert(each); };
      if (holds_filters) trie.for_filters_matching(probe, collect);
      if (!holds_filters) trie.for_topics_matching(probe, collect);
      for (const std::string& each : paths) {
        if (holds_filters ? mqtt::matches(each, probe) : mqtt::matches(probe, each)) expected.insert(each);
      }
      ASSERT_EQ(found, expected) << probe;
    }
    for (const std::string& path : paths) trie.erase(path);
    EXPECT_TRUE(trie.empty());
  }
}

TEST(SendWindow, IdentifiersWrapPastZeroAndAreAcknowledgedInAnyOrder) {
  mqtt::SendWindow<int> window(65535);
  EXPECT_EQ(window.add(0, mqtt::Awaiting::kPuback), 65535);
  EXPECT_EQ(window.add(0, mqtt::Awaiting::kPubrec), 1);
  EXPECT_FALSE(window.acknowledge({PacketType::kPubcomp, 1}));
  EXPECT_TRUE(window.acknowledge({PacketType::kPubrec, 1}));
  EXPECT_FALSE(window.has_room(2));
  EXPECT_TRUE(window.acknowledge({PacketType::kPubcomp, 1}));
  EXPECT_TRUE(window.has_room(2));
  EXPECT_TRUE(window.acknowledge({PacketType::kPuback, 65535}));
  EXPECT_TRUE(window.slots().empty());
}

TEST(Subscriptions, OverlapGivesOneCopyAtTheHighestQosAndEachShareItsOwn) {
  Simulation sim;
  Peer peer(sim, "peer", 100);
  peer.subscribe("a/#", {0}, 1);
  peer.subscribe("a/b", {2}, 2);
  peer.subscribe("$share/g/a/+", {1}, 3);
  peer.subscribe("+/b", {2, true}, 4);
  peer.publish("a/b", "x", 2);
  sim.settle();
  ASSERT_EQ(peer.received.size(), 2U);
  EXPECT_EQ(peer.received[0].flags.qos, 2);
  EXPECT_EQ(peer.received[0].properties, "\x0b\1\x0b\2");
  EXPECT_EQ(peer.received[1].properties, "\x0b\3");
}

TEST(Subscriptions, AnAbsentMemberOfAShareIsPassedOver) {
  Simulation sim;
  Peer absent(sim, "absent", 100);
  Peer present(sim, "present");
  for (Peer* member : {&absent, &present}) member->subscribe("$share/g/t", {1});
  absent.hang_up();
  for (const std::string& payload : numbered(4)) present.publish("t", payload);
  EXPECT_EQ(present.take(), numbered(4));
}

TEST(Subscriptions, AreRefusedOneByOneWithAReason) {
  Simulation sim({.refused_filters = {"no"}, .subscription_bytes = 500});
  Peer peer(sim, "peer");
  for (const auto* filter : {"a/#/b", "no", "a/b", "a/b/c/d", "c"}) peer.subscribe(filter, {1});
  EXPECT_THAT(peer.subscription_results,
              ElementsAre(Reason::kTopicFilterInvalid, Reason::kUnspecifiedError, Reason::kGrantedQos1,
                          Reason::kQuotaExceeded, Reason::kGrantedQos1));
}

TEST(Retained, AllReachANewSubscriberWhateverTheQueueHolds) {
  Simulation sim({.queue_memory_bytes = 1024});
  Peer peer(sim, "peer");
  const auto payloads = numbered(2000, std::string(300, '.'));
  for (const std::string& payload : payloads) peer.publish("t/" + payload.substr(300), payload, 0, true);
  peer.subscribe("t/+", {0});
  EXPECT_TRUE(peer.take() == payloads);
}

TEST(Retained, StopAtTheirLimitAndExpireToMakeRoom) {
  Simulation sim({.retained_bytes = 2000});
  Peer peer(sim, "peer");
  peer.publish("a", std::string(1500, 'a'), 1, true, property(Property::kMessageExpiry, 5));
  peer.publish("b", std::string(1500, 'b'), 1, true);
  sim.advance(6 * kSecond);
  peer.publish("c", std::string(1500, 'c'), 1, true);
  peer.subscribe("#", {0});
  EXPECT_THAT(peer.refused, ElementsAre(std::string(1500, 'b')));
  EXPECT_THAT(peer.take(), ElementsAre(std::string(1500, 'c')));
}

TEST(Retained, OneThatDoesNotFitStillDiscardsTheOlder) {  // [MQTT-3.3.1-7] of 3.1.1
  Simulation sim({.retained_bytes = 1000});
  Peer peer(sim, "peer");
  peer.publish("a", "stale", 1, true);
  peer.publish("a", std::string(1500, 'a'), 0, true);
  sim.settle();
  sim.crash();
  peer.subscribe("a", {0});
  EXPECT_THAT(peer.take(), IsEmpty());
}

TEST(Retained, OnePacketCannotAskForThemWithoutEnd) {
  Simulation sim;
  Peer peer(sim, "peer");
  for (const std::string& topic : numbered(100)) peer.publish(topic, "x", 0, true);
  peer.send(mqtt::Subscribe{PacketType::kSubscribe, 1, std::vector<mqtt::Subscribe::Filter>(1000, {"#"})});
  EXPECT_EQ(peer.take().size(), 1500U);
}

TEST(LargePayloads, GoOutInPiecesAndInOrderAmongHeldPackets) {
  Simulation sim;
  Peer peer(sim, "peer", 100);
  peer.subscribe("t", {2});
  std::vector<std::string> payloads;
  for (int i = 0; i < 40; ++i) {
    payloads.emplace_back(sim.random() % 2 == 0 ? Outbox::kPieceBytes * (i % 4) + i % 3 : 10,
                          static_cast<char>('A' + i));
    peer.publish("t", payloads.back(), 1 + sim.random() % 2);
    EXPECT_LT(sim.state().clients.begin()->second->outbox.size(), kOutboxBytes);
    if (i % 5 == 0) sim.settle();
  }
  EXPECT_TRUE(peer.take() == payloads);
}

TEST(FanOut, AWideOneIsSpreadOverTurns) {
  Simulation sim;
  std::list<Peer> crowd;
  for (const std::string& name : numbered(100)) crowd.emplace_back(sim, name).subscribe("t", {0});
  for (int i = 0; i < 20; ++i) crowd.front().send(mqtt::Publish{"t", std::string(10'000, 'x')});
  crowd.front().write();
  EXPECT_LT(sim.state().counts.messages_received, 20U);
  EXPECT_EQ(crowd.back().take().size(), 20U);
}

TEST(KeepAlive, EndsASilentClientAfterOneAndAHalfIntervalsAndPublishesItsWill) {
  Simulation sim;
  Peer watcher(sim, "watcher");
  watcher.subscribe("will", {0});
  Peer peer(sim, "peer");
  peer.hello.keep_alive_seconds = 10;
  peer.hello.will = mqtt::Publish{"will", "gone"};
  peer.connect();
  sim.advance(14 * kSecond);
  peer.publish("t", "alive", 0);
  sim.advance(15 * kSecond - 1);
  EXPECT_THAT(watcher.take(), IsEmpty());
  sim.advance(1);
  EXPECT_THAT(watcher.take(), ElementsAre("gone"));
  EXPECT_EQ(peer.farewell, Reason::kKeepAliveTimeout);
}

TEST(Takeover, TellsTheOldConnectionAndCancelsADelayedWill) {
  Simulation sim;
  Peer first(sim, "same", 100);
  const std::string delay = property(Property::kWillDelay, 5);
  first.hello.will = mqtt::Publish{"t", "will", {delay}};
  first.subscribe("t", {1});
  Peer second(sim, "same", 100);
  EXPECT_TRUE(second.connect());
  sim.advance(kMinute);
  second.publish("t", "still subscribed");
  EXPECT_THAT(second.take(), ElementsAre("still subscribed"));
  EXPECT_EQ(first.farewell, Reason::kSessionTakenOver);
}

TEST(FlowControl, TheQuotaOfTheNewConnectionHoldsForMessagesSentAgain) {
  Simulation sim;
  Peer peer(sim, "peer", 100);
  peer.acknowledges = false;
  peer.subscribe("t", {1});
  for (const std::string& payload : numbered(5)) peer.publish("t", payload);
  EXPECT_EQ(peer.take(), numbered(5));
  peer.hello_properties += property(Property::kReceiveMaximum, 2);
  peer.connect();
  EXPECT_EQ(peer.take(), numbered(2));
  peer.send(mqtt::Ack{PacketType::kPuback, 2});
  EXPECT_THAT(peer.take(), ElementsAre("2"));
}

// One connection, byte for byte.
class Wire {
 public:
  explicit Wire(Simulation& sim) : state_(sim.state()) { admit(state_, client_); }

  std::string exchange(std::string_view bytes) {
    receive(state_, client_, bytes);
    return std::string(client_.outbox.take().view());
  }
  std::string connect(mqtt::Version version, std::string_view name = "c", std::string_view properties = {}) {
    std::string bytes;
    mqtt::encode(bytes, mqtt::Connect{.version = version, .client_id = name, .properties = {properties}});
    return exchange(bytes);
  }
  bool is_closed() const { return client_.stage == Client::Stage::kClosed; }

 private:
  State& state_;
  Client client_;
};

TEST(FlowControl, TheQuotaDoesNotHoldBackAPubrel) {  // [MQTT-3.3.4-10]
  Simulation sim;
  Peer peer(sim, "peer", 100);
  peer.acknowledges = false;
  peer.subscribe("t", {2});
  for (const std::uint8_t qos : {1, 1, 2, 2}) peer.publish("t", "x", qos);
  sim.settle();
  for (const std::uint16_t id : {3, 4}) peer.send(mqtt::Ack{PacketType::kPubrec, id});
  peer.write();
  peer.hello_properties += property(Property::kReceiveMaximum, 1);
  peer.connect();
  peer.received.clear();
  sim.settle();
  const Session& session = *sim.state().find_named("peer", false);
  EXPECT_EQ(describe(session).in_flight, 2U);
  for (const std::uint16_t id : {1, 2}) peer.send(mqtt::Ack{PacketType::kPuback, id});
  peer.acknowledges = true;
  peer.publish("t", "next");
  EXPECT_THAT(peer.take(), testing::Contains("next"));
  EXPECT_EQ(describe(session).in_flight, 0U);
}

TEST(MaximumPacketSize, HoldsForConnack) {  // [MQTT-3.1.2-24], [MQTT-3.2.2-20]
  for (const std::string_view name : {"c", ""}) {
    for (std::uint32_t limit = 1; limit < 40; ++limit) {
      Simulation sim;
      Wire wire(sim);
      const std::string answer =
          wire.connect(mqtt::Version::k5, name, property(Property::kMaximumPacketSize, limit));
      EXPECT_LE(answer.size(), limit);
      EXPECT_EQ(wire.is_closed(), limit < (name.empty() ? 25 : 16)) << limit;
    }
  }
}

TEST(MaximumPacketSize, HoldsForSubackAndUnsuback) {
  for (const PacketType type : {PacketType::kSubscribe, PacketType::kUnsubscribe}) {
    Simulation sim;
    Wire wire(sim);
    wire.connect(mqtt::Version::k5, "c", property(Property::kMaximumPacketSize, 30));
    const auto ask = [&](std::size_t filters) {
      std::string bytes;
      mqtt::encode(bytes, mqtt::Subscribe{type, 1, std::vector<mqtt::Subscribe::Filter>(filters, {"t"})},
                   mqtt::Version::k5);
      return wire.exchange(bytes);
    };
    EXPECT_EQ(ask(25).size(), 30U);
    EXPECT_EQ(ask(26), "\xe0\1\x95");
  }
}

TEST(ProtocolErrors, EndTheConnection) {
  using namespace std::literals;
  Simulation sim;
  Wire data_without_method(sim), identifier_zero(sim), stray_wildcard(sim);
  EXPECT_EQ(data_without_method.connect(mqtt::Version::k5, "a", "\x16\0\1x"sv), "\x20\3\0\x82\0"sv);
  identifier_zero.connect(mqtt::Version::k5, "b");
  EXPECT_EQ(identifier_zero.exchange("\x50\2\0\0"sv), "\xe0\1\x82"sv);
  stray_wildcard.connect(mqtt::Version::k311, "c");
  EXPECT_EQ(stray_wildcard.exchange("\x82\x11\0\1\0\x0c$where/a+1/t\0"sv), "\x90\3\0\1\x80"sv);
  EXPECT_EQ(stray_wildcard.exchange("\x82\7\0\1\0\2#a\0"sv), "");
  EXPECT_TRUE(stray_wildcard.is_closed());
}

TEST(Mqtt31, MayMarkAnyPacketThatItSendsAgain) {
  using namespace std::literals;
  for (const auto& [packet, answer] : {std::pair("\x6a\2\0\1"sv, "\x70\2\0\1"sv),
                                       {"\x8a\6\0\1\0\1t\0"sv, "\x90\3\0\1\0"sv},
                                       {"\xaa\5\0\1\0\1t"sv, "\xb0\2\0\1"sv}}) {
    Simulation sim;
    Wire old(sim), newer(sim);
    old.connect(mqtt::Version::k31, "old");
    newer.connect(mqtt::Version::k311, "newer");
    EXPECT_EQ(old.exchange(packet), answer);
    EXPECT_EQ(newer.exchange(packet), "");
  }
}

TEST(FlowControl, UnacknowledgedAndAbsentSessionsHoldLittleMemory) {
  Simulation sim({.queue_memory_bytes = 10'000});
  Peer peer(sim, "peer", 100);
  peer.acknowledges = false;
  peer.subscribe("t", {1});
  for (int i = 0; i < 50; ++i) peer.publish("t", std::string(4000, 'x'));
  EXPECT_EQ(peer.take().size(), 3U);
  peer.hang_up();
  EXPECT_EQ(sim.state().counts.queue_memory_bytes, 0U);
  peer.acknowledges = true;
  peer.connect();
  EXPECT_EQ(peer.take().size(), 50U);
}

TEST(Expiry, DropsAQueuedMessageOrSaysHowLongItHasLeft) {
  Simulation sim;
  Peer peer(sim, "peer", 100);
  peer.subscribe("t", {1});
  peer.hang_up();
  Peer publisher(sim, "publisher");
  publisher.publish("t", "short", 1, false, property(Property::kMessageExpiry, 5));
  publisher.publish("t", "long", 1, false, property(Property::kMessageExpiry, 50));
  sim.advance(10 * kSecond);
  peer.connect();
  sim.settle();
  ASSERT_EQ(peer.received.size(), 1U);
  EXPECT_EQ(peer.received[0].properties, property(Property::kMessageExpiry, 40));
}

TEST(ReservedTopics, AreClosedToClients) {
  Simulation sim;
  Peer peer(sim, "peer");
  for (const auto* topic : {"$weir/rejected/x", "$weir", "$SYS/broker/uptime", "$weird"})
    peer.publish(topic, topic);
  sim.settle();
  EXPECT_THAT(peer.accepted, ElementsAre("$weird"));
}

TEST(SlowSubscriber, SpillsLosesOnlyQos0AndDelaysNobody) {
  Simulation sim({.queue_memory_bytes = 4096});
  Peer slow(sim, "slow");
  Peer quick(sim, "quick");
  for (Peer* peer : {&slow, &quick}) peer->subscribe("t", {1});
  slow.reads = false;
  slow.read();
  for (const std::string& payload : numbered(1000)) quick.publish("t", payload);
  quick.publish("t", "best effort", 0);
  quick.read();
  EXPECT_EQ(quick.received.size(), 1001U);
  EXPECT_EQ(quick.accepted.size(), 1000U);
  EXPECT_LT(sim.state().counts.queue_memory_bytes, 4200U);
  slow.reads = true;
  EXPECT_EQ(slow.take(), numbered(1000));
  EXPECT_EQ(sim.state().counts.dropped_qos0, 1U);
  EXPECT_LT(sim.state().counts.store_bytes, 40'000U);
}

TEST(QueueCap, DropsTheOldestCountsThemAndFreesTheDisk) {
  Simulation sim({.queue_bytes = 100'000, .queue_memory_bytes = 4096});
  Peer abandoned(sim, "abandoned", 100);
  abandoned.acknowledges = false;
  abandoned.subscribe("t", {1});
  Peer publisher(sim, "publisher");
  const auto payloads = numbered(1000, std::string(1000, '.'));
  for (std::size_t i = 0; i < payloads.size(); ++i) {
    publisher.publish("t", payloads[i]);
    if (i % 10 == 9) sim.settle();
    if (i == 9) abandoned.hang_up();
  }
  EXPECT_LT(sim.state().counts.store_bytes, 200'000U);
  abandoned.received.clear();
  abandoned.acknowledges = true;
  abandoned.connect();
  const auto kept = abandoned.take();
  EXPECT_GT(kept.size(), 90U);
  EXPECT_TRUE(std::equal(kept.rbegin(), kept.rend(), payloads.rbegin()));
  EXPECT_EQ(kept.size() + gather_statistics(sim.state()).dropped_at_cap, payloads.size());
}

}  // namespace
}  // namespace weir::broker
