#include <gmock/gmock.h>

#include "broker/consumers.h"
#include "broker/simulation.h"

namespace weir::broker {
namespace {

using testing::ElementsAre;
using Texts = std::vector<std::string>;

const ChannelSettings kTrips{"trips", {"trip/#"}, 10 * kMillisecond};

// A persistent subscriber to everything, which is away.
struct Absent : Peer {
  explicit Absent(Simulation& sim) : Peer(sim, "absent", kLong) {
    subscribe("#", {1});
    hang_up();
  }
  Texts come_back() {
    connect();
    return take();
  }
};

// One that is connected and not reading.
struct Stuck : Peer {
  explicit Stuck(Simulation& sim) : Peer(sim, "stuck") {
    subscribe("#", {1});
    reads = false;
    read();
  }
  Texts catch_up() {
    reads = true;
    return take();
  }
};

TEST(Channels, TheFirstMatchWinsAndOverlapsAreFound) {
  Channels channels;
  channels.configure(std::vector<ChannelSettings>{{"a", {"x/+/z"}, 50}, {"b", {"x/y/#", "x/+/z"}, 20}});
  EXPECT_EQ(channels.of("x/y/z"), 1);
  EXPECT_EQ(channels.of("x/y"), 2);
  EXPECT_EQ(channels.of("x"), kDefaultChannel);
  EXPECT_EQ(channels.tightest_deadline("+/y"), 20);
  EXPECT_EQ(channels.tightest_deadline("#"), 20);
  EXPECT_EQ(channels.tightest_deadline("x/q"), kNever);
}

TEST(Channels, OutputGoesByDeadlineAndALateBacklogDoesNotHoldUpTheUrgent) {
  Simulation sim({.channels = {{"slow", {"slow"}, kSecond}, kTrips}});
  Peer source(sim, "source");
  Stuck peer(sim);
  source.publish("other", "no deadline");
  source.publish("slow", "late");
  sim.advance(2 * kSecond);
  source.publish("trip/1", "trip");
  EXPECT_THAT(peer.catch_up(), ElementsAre("trip", "late", "no deadline"));
  EXPECT_EQ(sim.state().channels[1].late, 1U);
  EXPECT_EQ(sim.state().channels[2].late, 0U);
  EXPECT_EQ(sim.state().channels[2].delivered, 1U);
}

TEST(Channels, TheDefaultHasOneTurnInSixteen) {
  Simulation sim({.channels = {kTrips}});
  Peer source(sim, "source");
  Stuck peer(sim);
  for (int i = 0; i < 3; ++i) source.publish("other", "plain");
  for (int i = 0; i < 100; ++i) source.publish("trip", "trip");
  const Texts arrived = peer.catch_up();
  for (std::size_t i = 0; i < arrived.size(); ++i)
    EXPECT_EQ(arrived[i] == "plain", i == 15 || i == 31 || i == 47) << i;
}

TEST(Channels, PartOfTheWindowIsKeptForTheUrgent) {
  Simulation sim({.channels = {kTrips}});
  Peer source(sim, "source"), peer(sim, "peer");
  mqtt::add_property(peer.hello_properties, mqtt::Property::kReceiveMaximum, 4);
  peer.subscribe("#", {1});
  peer.acknowledges = false;
  for (const std::string& payload : numbered(10)) source.publish("bulk", payload);
  source.publish("trip", "trip");
  EXPECT_THAT(peer.take(), ElementsAre("0", "1", "2", "trip"));
}

TEST(Channels, ATopicKeepsItsOrderWhenItChangesChannelEvenAcrossACrash) {
  for (const bool crash : {false, true}) {
    Simulation sim({.queue_memory_bytes = 1024});
    Peer source(sim, "source");
    Absent peer(sim);
    for (const std::string& payload : numbered(90)) {
      if (payload == "30") sim.set_channels({kTrips});
      if (payload == "60") sim.set_channels({{"later", {"x"}, kSecond}, kTrips});
      source.publish("trip", payload);
    }
    sim.settle();
    if (crash) sim.crash();
    EXPECT_EQ(peer.come_back(), numbered(90));
  }
}

TEST(Channels, RulesSeeOneOrderAndBridgesDeadlineOrder) {
  Simulation sim({.channels = {kTrips}});
  Peer source(sim, "source");
  const auto open = [&](const char* name, ConsumerOptions::WhenBehind when_behind) {
    Session* session = open_local(sim.state(), {name, true, false, when_behind}).value();
    EXPECT_TRUE(change_local_filters(sim.state(), *session, Texts{"#"}, {}));
    return session;
  };
  Session* rules = open("rules", ConsumerOptions::WhenBehind::kPausePublishers);
  Session* bridge = open("bridge", ConsumerOptions::WhenBehind::kSpill);
  for (const char* topic : {"bulk", "trip", "bulk"}) source.publish(topic, topic);
  const auto take = [&](Session* session, bool only_urgent) {
    std::vector<Delivery> batch;
    take_local(sim.state(), *session, batch, 10, only_urgent);
    Texts seen;
    for (const Delivery& each : batch)
      seen.push_back(std::string(each.message->topic) + (each.overtook ? "!" : ""));
    return seen;
  };
  EXPECT_THAT(take(rules, false), ElementsAre("bulk", "trip", "bulk"));
  EXPECT_THAT(take(bridge, true), ElementsAre("trip!"));
  EXPECT_THAT(take(bridge, false), ElementsAre("bulk", "bulk"));
}

Settings small_queues(Overflow overflow) {
  return {.queue_bytes = 2000, .channels = {{"c", {"c/#"}, kNever, overflow}}, .queue_memory_bytes = 1000};
}

TEST(Overflow, OldestKeepsTheEndAndSparesOtherChannels) {
  for (const std::uint8_t qos : {0, 1}) {
    Simulation sim(small_queues(Overflow::kOldest));
    Peer source(sim, "source");
    Stuck peer(sim);
    source.publish("other", "other", qos);
    const Texts sent = numbered(300);
    for (const std::string& payload : sent) source.publish("c/t", payload, qos);
    sim.settle();
    Texts arrived = peer.catch_up();
    EXPECT_EQ(std::erase(arrived, "other"), 1U);
    ASSERT_THAT(arrived.size(), testing::AllOf(testing::Gt(5U), testing::Lt(100U)));
    EXPECT_EQ(arrived, Texts(sent.end() - std::ssize(arrived), sent.end()));
    EXPECT_EQ(sim.state().channels[1].dropped, sent.size() - arrived.size());
  }
}

TEST(Overflow, RefuseTellsThePublisherAndLosesNothingThatItAccepted) {
  Simulation sim(small_queues(Overflow::kRefuse));
  Peer source(sim, "source");
  Absent peer(sim);
  for (const std::string& payload : numbered(300)) source.publish("c/t", payload);
  sim.settle();
  EXPECT_GT(source.refused.size(), 100U);
  EXPECT_EQ(sim.state().channels[1].refused, source.refused.size());
  EXPECT_EQ(peer.come_back(), source.accepted);
}

TEST(Overflow, RefuseMakesAnOlderClientWait) {
  Simulation sim(small_queues(Overflow::kRefuse));
  Peer source(sim, "source", 0, mqtt::Version::k311);
  Stuck peer(sim);
  for (const std::string& payload : numbered(300)) source.publish("c/t", payload);
  sim.settle();
  EXPECT_LT(source.accepted.size(), 100U);
  EXPECT_EQ(peer.catch_up(), numbered(300));
}

TEST(Overflow, LatestKeepsTheLastWordOfAQuietTopic) {
  for (const std::uint8_t qos : {0, 1}) {
    Simulation sim(small_queues(Overflow::kLatest));
    Peer source(sim, "source");
    Stuck peer(sim);
    for (const char* payload : {"stale", "quiet"}) source.publish("c/quiet", payload, qos);
    for (const std::string& payload : numbered(300)) source.publish("c/busy", payload, qos);
    sim.settle();
    Texts arrived = peer.catch_up();
    EXPECT_EQ(std::erase(arrived, "quiet"), 1U);
    const Texts sent = numbered(300);
    ASSERT_THAT(arrived.size(), testing::AllOf(testing::Gt(5U), testing::Lt(100U)));
    EXPECT_EQ(arrived, Texts(sent.end() - std::ssize(arrived), sent.end()));
  }
}

}  // namespace
}  // namespace weir::broker
