#include <gmock/gmock.h>

#include "broker/matching.h"
#include "broker/simulation.h"

namespace weir::broker {
namespace {

using mqtt::Reason;
using testing::ElementsAre;
using testing::IsEmpty;
using Texts = std::vector<std::string>;

std::string where(std::string_view condition, std::string_view filter) {
  return mqtt::where_prefix(condition).append(filter);
}

Texts with_prefix(const Texts& all, char prefix) {
  Texts chosen;
  std::ranges::copy_if(all, std::back_inserter(chosen), [&](const auto& text) { return text[0] == prefix; });
  return chosen;
}

// Filters that no index helps with and no message passes, enough to make matching on `topic` many tasks.
void make_heavy(Simulation& sim, Peer& owner, std::string_view topic) {
  owner.connect();
  Texts texts;
  for (int i = 0; i < 6000; ++i) texts.push_back(where(fmt::format("value * value = -{}", i + 1), topic));
  mqtt::Subscribe subscribe{mqtt::PacketType::kSubscribe, 1};
  for (const std::string& text : texts) subscribe.filters.push_back({text});
  owner.send(subscribe);
  sim.settle();
}

TEST(ContentFilters, OnlyWhatIsTruePasses) {
  Simulation sim;
  Peer source(sim, "source"), hot(sim, "hot"), cold(sim, "cold", 0, mqtt::Version::k311), bare(sim, "bare");
  hot.subscribe("$where/temp %2B 1 > 31/p/#", {});
  cold.subscribe("$where/NOT temp > 30/p/+", {});
  bare.subscribe("$where/value = 'ON'/#", {});
  for (const char* payload : {R"({"temp":31})", R"({"temp":30})", R"({"temp":null})", "{}", "ON", "{broken"})
    source.publish("p/1", payload);
  source.publish("q", R"({"temp":99})");
  EXPECT_THAT(hot.take(), ElementsAre(R"({"temp":31})"));
  EXPECT_THAT(cold.take(), ElementsAre(R"({"temp":30})"));
  EXPECT_THAT(bare.take(), ElementsAre("ON"));
}

TEST(ContentFilters, ABadOneFailsAloneAndLeavesTheRest) {
  Simulation sim;
  Peer peer(sim, "peer");
  for (const std::string& text : {where("a >", "t"), where("now() > a", "t"), where("nosuch(a)", "t"),
                                  where(std::string(20'000, '1'), "t"), std::string("$where//t"),
                                  std::string("$where/a > 1"), where("a", "$share/g/t")}) {
    peer.subscribe(text, {});
    EXPECT_EQ(peer.subscription_results.back(), Reason::kTopicFilterInvalid) << text.substr(0, 40);
  }
  EXPECT_TRUE(peer.is_connected());
  EXPECT_EQ(sim.state().counts.subscriptions, 0U);
}

TEST(ContentFilters, OnePacketHasALimitedNumberOfRegularExpressions) {
  for (const auto& [refused, granted] : {std::pair(0U, 100U), {9U, 10U}}) {
    Simulation sim;
    Peer peer(sim, "peer");
    peer.connect();
    Texts texts(refused, where("regexp_matches(a, '.{200}')", "t"));
    for (const std::string& topic : numbered(120)) texts.push_back(where("regexp_matches(a, 'x')", topic));
    mqtt::Subscribe subscribe{mqtt::PacketType::kSubscribe, 1};
    for (const std::string& text : texts) subscribe.filters.push_back({text});
    peer.send(subscribe);
    sim.settle();
    EXPECT_EQ(sim.state().counts.subscriptions, granted);
  }
}

TEST(ContentFilters, AGroupSharesWhatPassesAndAnotherConditionIsAnotherGroup) {
  Simulation sim;
  Peer source(sim, "source"), a(sim, "a"), b(sim, "b"), other(sim, "other");
  for (Peer* member : {&a, &b}) member->subscribe("$share/g/$where/value >= 2/t", {});
  other.subscribe("$share/g/$where/value >= 4/t", {});
  for (const std::string& payload : numbered(6)) source.publish("t", payload);
  EXPECT_THAT((std::vector{a.take(), b.take()}),
              testing::UnorderedElementsAre(Texts{"2", "4"}, Texts{"3", "5"}));
  EXPECT_THAT(other.take(), ElementsAre("4", "5"));
}

TEST(ContentFilters, ApplyToRetainedMessagesAndSurviveACrash) {
  Simulation sim;
  Peer source(sim, "source"), peer(sim, "peer", kLong);
  for (const std::string& payload : numbered(4)) source.publish("t/" + payload, payload, 1, true);
  peer.subscribe(where("value % 2 = 1", "t/+"), {1});
  EXPECT_THAT(peer.take(), ElementsAre("1", "3"));
  sim.crash();
  for (const std::string& payload : numbered(4, "1")) source.publish("t/x", payload);
  sim.settle();
  peer.connect();
  EXPECT_THAT(peer.take(), ElementsAre("11", "13"));
}

TEST(HeavyMatching, AnUrgentMessageInterruptsALongOne) {
  Simulation sim({.channels = {{"trips", {"trip"}, 10 * kMillisecond}}});
  Peer load(sim, "load"), more(sim, "more"), source(sim, "source"), peer(sim, "peer");
  make_heavy(sim, load, "bulk");
  make_heavy(sim, more, "trip");
  peer.subscribe("#", {});
  for (const std::string& payload : numbered(3)) source.publish("bulk", payload, 0);
  ASSERT_TRUE(sim.run_task());
  source.publish("trip", "9", 0);
  source.publish("light", "8", 0);
  EXPECT_THAT(peer.take(), ElementsAre("8", "9", "0", "1", "2"));
}

TEST(HeavyMatching, OverloadRefusesOnlyQos0AndCountsIt) {
  Simulation sim({.channels = {{"trips", {"t"}, 2 * kMillisecond}}});
  Peer load(sim, "load"), loose(sim, "loose"), sure(sim, "sure"), peer(sim, "peer");
  make_heavy(sim, load, "t");
  peer.subscribe("t", {1});
  loose.publish("t", "0", 0);
  ASSERT_EQ(peer.take().size(), 1U);
  for (const std::string& payload : numbered(50, "1")) loose.publish("t", payload, 0);
  for (const std::string& payload : numbered(20, "2")) sure.publish("t", payload, 1);
  sim.advance(3 * kMillisecond);
  const Texts arrived = peer.take();
  const ChannelStatistics& channel = sim.state().channels[1];
  EXPECT_EQ(with_prefix(arrived, '2'), numbered(20, "2"));
  EXPECT_EQ(sure.accepted, numbered(20, "2"));
  EXPECT_GT(channel.refused, 0U);
  EXPECT_EQ(with_prefix(arrived, '1').size() + channel.refused, 50U);
  EXPECT_EQ(channel.late, with_prefix(arrived, '1').size() + 1);
}

TEST(HeavyMatching, IsExactAndInOrderWhileFiltersComeAndGo) {
  Simulation sim({}, 7);
  Peer load(sim, "load"), source(sim, "source"), peer(sim, "peer"), fickle(sim, "fickle");
  make_heavy(sim, load, "t");
  peer.subscribe(where("value % 3 = 0", "t"), {2});
  Texts expected;
  std::size_t restarts = 0;
  for (int published = 0; published < 90;) {
    const unsigned roll = sim.random() % 10;
    if (roll < 2) {
      if (published % 3 == 0) expected.push_back(std::to_string(published));
      source.publish("t", std::to_string(published++), sim.random() % 3);
    } else if (roll < 4) {
      fickle.connect();
      fickle.send(mqtt::Subscribe{mqtt::PacketType::kSubscribe, 1, {{where("other = 1", "t")}}});
      fickle.write();
    } else {
      sim.run_task();
      source.write();
      restarts += sim.state().jobs.restarted;
    }
  }
  EXPECT_EQ(peer.take(), expected);
  EXPECT_GT(restarts, 0U);
  EXPECT_THAT(fickle.subscription_results, testing::Not(IsEmpty()));
}

void send_subscribe(Peer& peer, std::string_view filter, std::string_view condition) {
  std::string properties;
  if (!condition.empty()) mqtt::add_user_property(properties, "where", condition);
  mqtt::add_property(properties, mqtt::Property::kSubscriptionId, 7);
  peer.send(mqtt::Subscribe{mqtt::PacketType::kSubscribe, 1, {{filter}}, {properties}});
  peer.write();
}

TEST(HeavyMatching, ASubscribeWaitsWhileAMatchStartsOverAndIsThenResumed) {
  Simulation sim;
  Peer load(sim, "load"), source(sim, "source"), peer(sim, "peer");
  make_heavy(sim, load, "t");
  peer.connect();
  source.publish("t", "1", 0);
  for (const char* condition : {"a = 1", "a = 2"}) {
    ASSERT_TRUE(sim.run_task());
    send_subscribe(peer, "t", condition);
  }
  const Client& client = *sim.state().find_named("peer", false)->client;
  ASSERT_NE(client.pause, Client::Pause::kNone);
  // No commit, which would resume it too.
  while (sim.run_task()) {
  }
  EXPECT_EQ(client.pause, Client::Pause::kNone);
  sim.settle();
  EXPECT_EQ(peer.subscription_results.size(), 2U);
}

// What a client gets if it subscribes with `condition` while "5" is being matched, however far that has come.
// Before that, either "3" is retained, or the client has the same subscription with `old_condition`.
void expect_from_subscribing(std::uint8_t qos, std::optional<std::string_view> old_condition,
                             std::string_view condition, const Texts& expected) {
  Simulation sim;
  Peer load(sim, "load"), source(sim, "source"), peer(sim, "peer");
  make_heavy(sim, load, "t");
  for (const int tasks : {0, 1, 1000}) {
    for (const char* filter : {"t", "#"}) {
      SCOPED_TRACE(fmt::format("{} tasks, {}", tasks, filter));
      peer.connect();
      old_condition ? send_subscribe(peer, filter, *old_condition) : source.publish("t", "3", qos, true);
      sim.settle();
      source.publish("t", "5", qos, !old_condition);
      for (int task = 0; task < tasks && sim.run_task();) ++task;
      send_subscribe(peer, filter, condition);
      sim.settle();
      for (const Peer::Received& each : peer.received) EXPECT_EQ(each.properties, "\x0b\7");
      EXPECT_EQ(peer.take(), expected);
    }
  }
}

TEST(HeavyMatching, ReplacingASubscriptionLosesNoMessage) {  // [MQTT-3.8.4-4]
  for (const std::uint8_t qos : {0, 1}) {
    for (const char* old_condition : {"", "value > 1"})
      expect_from_subscribing(qos, old_condition, "value > 2", {"5"});
  }
}

TEST(HeavyMatching, ANewSubscriberEndsWithTheNewestRetainedMessageIfItPasses) {
  expect_from_subscribing(1, std::nullopt, "value > 2", {"3", "5"});
  expect_from_subscribing(1, std::nullopt, "value < 4", {"3"});
}

TEST(HeavyMatching, AMessageExpiresWhileItWaits) {  // [MQTT-3.3.2-5], [MQTT-3.3.2-6]
  Simulation sim;
  Peer load(sim, "load"), source(sim, "source"), peer(sim, "peer");
  make_heavy(sim, load, "t");
  peer.subscribe("t", {1});
  for (const std::uint8_t qos : {0, 1}) {
    for (const char seconds : {'\2', '\x09'}) {
      source.publish("t", "1", qos, false, std::string("\2\0\0\0", 4) + seconds);
      sim.advance(3 * kSecond);
      sim.settle();
    }
    ASSERT_EQ(peer.received.size(), 1U);
    EXPECT_EQ(std::exchange(peer.received, {})[0].properties, std::string("\2\0\0\0\6", 5));
  }
}

class WillBehindMatching : public testing::Test {
 protected:
  void SetUp() override {
    make_heavy(sim, load, "t");
    peer.subscribe("t", {});
    source.hello.will = mqtt::Publish{"t", "gone"};
    source.publish("t", "here", 0);
    source.hang_up();
  }

  Simulation sim;
  Peer load{sim, "load"}, source{sim, "source"}, peer{sim, "peer"};
};

TEST_F(WillBehindMatching, WaitsForItsClientsLastMessage) {
  EXPECT_THAT(peer.take(), ElementsAre("here", "gone"));
}

TEST_F(WillBehindMatching, IsPublishedOnceWhenTheServerStops) {
  ASSERT_EQ(sim.state().jobs.lines.at("t").size(), 2U);
  abandon_jobs(sim.state());
  EXPECT_THAT(peer.take(), ElementsAre("gone"));
}

}  // namespace
}  // namespace weir::broker
