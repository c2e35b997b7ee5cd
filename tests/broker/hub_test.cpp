#include "broker/hub.h"

#include <gmock/gmock.h>

#include <future>
#include <semaphore>

#include "broker/consumers.h"
#include "broker/simulation.h"
#include "broker/transport.h"

namespace weir::broker {
namespace {

using testing::ElementsAre;
using Texts = std::vector<std::string>;

class HubTest : public testing::Test {
 protected:
  void restart() {
    hub_.reset();
    hub_ = open_hub();
  }
  std::unique_ptr<Hub> open_hub() {
    return Hub::open(*store_, {}, std::make_shared<access::Policy>(), 1).value();
  }

  std::unique_ptr<Consumer> open(const std::string& name, bool durable, const Texts& filters) {
    auto consumer =
        hub_->open_consumer({.name = name, .durable = durable, .ready = [this] { ready_.release(); }})
            .value();
    EXPECT_TRUE(consumer->set_filters(filters));
    return consumer;
  }

  void publish(std::string_view topic, std::string_view payload, const Consumer* from = nullptr) {
    ASSERT_TRUE(hub_->commit({from, {{.topic = topic, .payload = payload, .qos = 1}}}));
  }

  Texts take(Consumer& consumer, std::size_t count) {
    Texts payloads;
    for (std::vector<Delivery> batch; payloads.size() < count;) {
      if (!consumer.take(batch, count - payloads.size())) ready_.acquire();
      for (const Delivery& delivery : batch) payloads.emplace_back(delivery.message->payload);
      if (!batch.empty()) last_ = batch.back().sequence;
    }
    return payloads;
  }

  FakeDisk disk_;
  std::unique_ptr<store::Store> store_ = disk_.open_store();
  std::unique_ptr<Hub> hub_ = open_hub();
  std::counting_semaphore<> ready_{0};
  Sequence last_ = 0;
};

TEST_F(HubTest, AConsumerGetsEachMessageOnceNeverItsOwnAndWithoutTheDisk) {
  const auto consumer = open("c", false, {"a/#", "a/+", "$weir/x"});
  const int syncs = disk_.syncs;
  publish("a/1", "first");
  publish("a/1", "own", consumer.get());
  ASSERT_TRUE(consumer->set_filters(Texts{"$weir/x"}));
  EXPECT_FALSE(consumer->set_filters(Texts{"a/#", "bad/#/"}));
  publish("a/1", "unsubscribed");
  publish("$weir/x", "last");
  EXPECT_THAT(take(*consumer, 2), ElementsAre("first", "last"));
  EXPECT_EQ(last_, 0U);
  ASSERT_TRUE(hub_->sync());
  EXPECT_EQ(disk_.syncs, syncs);
  EXPECT_FALSE(hub_->open_consumer({.name = "c"}));
}

TEST_F(HubTest, ThreadsKeepTheirOwnOrder) {
  const auto consumer = open("c", true, {"#"});
  std::vector<std::jthread> threads;
  for (const auto* prefix : {"a", "b", "c"}) {
    threads.emplace_back([=, this] {
      for (const std::string& payload : numbered(2000, prefix)) publish("t", payload);
    });
  }
  std::map<char, Texts> by_thread;
  for (const std::string& payload : take(*consumer, 6000)) by_thread[payload[0]].push_back(payload.substr(1));
  for (const auto& [prefix, payloads] : by_thread) EXPECT_TRUE(payloads == numbered(2000));
}

TEST_F(HubTest, WhatADurableConsumerHasNotAcknowledgedComesAgain) {
  auto consumer = open("c", true, {"t"});
  for (const std::string& payload : numbered(3)) publish("t", payload);
  take(*consumer, 1);
  ASSERT_TRUE(hub_->commit({consumer.get(), {}, {{last_}}, {store::Change::put("state", "k", "v")}}));
  take(*consumer, 1);
  consumer.reset();
  consumer = open("c", true, {"t"});
  EXPECT_THAT(take(*consumer, 2), ElementsAre("1", "2"));
  consumer.reset();
  restart();
  publish("t", "while closed");
  consumer = open("c", true, {"t"});
  EXPECT_THAT(take(*consumer, 3), ElementsAre("1", "2", "while closed"));
  EXPECT_EQ(hub_->read("state", "k").value(), "v");
  consumer.reset();
  hub_->erase_consumer("c");
  restart();
  EXPECT_TRUE(hub_->sessions().empty());
}

TEST_F(HubTest, ACommitWaitsOutAFullDisk) {
  std::promise<void> durable;
  disk_.full = true;
  ASSERT_TRUE(hub_->commit(
      {.changes = {store::Change::put("s", "k", "v")}, .on_durable = [&] { durable.set_value(); }}));
  EXPECT_FALSE(hub_->sync());
  EXPECT_TRUE(hub_->congested(nullptr));
  EXPECT_GT(hub_->backlog_bytes(), 0U);
  EXPECT_EQ(hub_->read("s", "k").value(), std::nullopt);
  disk_.full = false;
  durable.get_future().wait();
  EXPECT_EQ(hub_->read("s", "k").value(), "v");
  hub_.reset();
}

TEST_F(HubTest, ABadCommitDoesNothing) {
  const Message good{.topic = "t", .payload = "x", .retain = true};
  EXPECT_FALSE(hub_->commit({.messages = {good, {.topic = "a/+"}}}));
  EXPECT_FALSE(hub_->commit({.messages = {good, {.topic = "a", .properties = "\x23"}}}));
  EXPECT_FALSE(hub_->commit({.messages = {good}, .changes = {store::Change::erase("broker.meta", "")}}));
  EXPECT_TRUE(hub_->retained("#").empty());
  EXPECT_TRUE(hub_->commit({.messages = {good}}));
  EXPECT_EQ(hub_->retained("#").size(), 1U);
}

TEST_F(HubTest, AnAdministratorEndsAConnectionAndThenItsSession) {
  hub_->start([](std::size_t) {});
  std::string hello;
  mqtt::encode(hello, mqtt::Connect{mqtt::Version::k311, "pump", false});
  Client client;
  admit(Hub::Turn(*hub_).state(), client);
  receive(Hub::Turn(*hub_).state(), client, hello);
  EXPECT_TRUE(hub_->sessions().at(0).connected);
  EXPECT_TRUE(hub_->disconnect("pump"));
  EXPECT_FALSE(hub_->disconnect("pump"));
  restart();
  EXPECT_EQ(hub_->sessions().at(0).client_id, "pump");
  EXPECT_TRUE(hub_->delete_session("pump"));
  restart();
  EXPECT_FALSE(hub_->delete_session("pump"));
}

// The test to run under ThreadSanitizer: real matching threads, with filters and channels changing meanwhile.
TEST_F(HubTest, MatchingThreadsAreExactAndInOrderWhileFiltersComeAndGo) {
  constexpr int kMessages = 300;
  const auto policy = std::make_shared<access::Policy>();
  const Settings settings{.channels = {{"a", {"a"}, kHour}}};
  std::array<Client, 4> clients;
  auto& [load, source, watcher, fickle] = clients;
  hub_.reset();
  const auto hub = Hub::open(*store_, settings, policy, 3).value();
  hub->start([](std::size_t) {});
  const auto send = [&](Client& client, const auto& packet) {
    std::string bytes;
    mqtt::encode(bytes, packet, mqtt::Version::k5);
    // A SUBSCRIBE is paused while a match starts over, and the transport has to offer it again.
    while (receive(Hub::Turn(*hub).state(), client, bytes).bytes == 0)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  const auto change = [&](Client& client, mqtt::PacketType type, const std::string& condition) {
    const std::string filter = mqtt::where_prefix(condition) + "+";
    send(client, mqtt::Subscribe{type, 1, {{filter}}});
  };
  for (Client& client : clients) {
    std::string hello;
    mqtt::encode(hello, mqtt::Connect{});
    const Hub::Turn turn(*hub);
    admit(turn.state(), client);
    receive(turn.state(), client, hello);
  }
  for (int i = 1; i <= 1500; ++i)
    change(load, mqtt::PacketType::kSubscribe, fmt::format("value * value = -{}", i));
  change(watcher, mqtt::PacketType::kSubscribe, "value % 3 = 0");

  std::jthread changes([&] {
    for (int i = 0; i < 40; ++i) {
      change(fickle, i % 2 == 0 ? mqtt::PacketType::kSubscribe : mqtt::PacketType::kUnsubscribe, "value > 7");
      hub->reconfigure(settings, policy);
      hub->count_written(std::vector<Hub::Written>(500, {kSecond, 2, 1}));
    }
  });
  std::map<std::string, Texts> expected, arrived;
  for (int i = 0; i < kMessages; ++i) {
    const std::string topic = i % 2 == 0 ? "a" : "b", payload = std::to_string(i);
    if (i % 3 == 0) expected[topic].push_back(payload);
    send(source, mqtt::Publish{topic, payload});
  }
  while (!Hub::Turn(*hub).state().jobs.lines.empty())
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  changes.join();

  const Buffer bytes = (Hub::Turn(*hub), watcher.outbox.take());
  for (std::string_view rest = bytes.view(); !rest.empty();) {
    const mqtt::Frame frame = mqtt::next_frame(rest, mqtt::kLargestPacketBytes).value();
    rest.remove_prefix(frame.size);
    if (frame.type != mqtt::PacketType::kPublish) continue;
    const mqtt::Publish message = mqtt::decode_publish(frame, mqtt::Version::k5).value();
    arrived[std::string(message.topic)].emplace_back(message.payload);
  }
  EXPECT_EQ(arrived, expected);
  EXPECT_EQ(hub->statistics().subscriptions, 1501U);
  const ChannelStatistics channel = hub->statistics().channels.at(1);
  EXPECT_GT(channel.scheduled, 0U);
  EXPECT_EQ(channel.delivered, 40U * 500 * 2);
}

TEST(BackPressure, PausesOnlyThoseWhoFeedAConsumerThatIsBehindAndLosesNothing) {
  Simulation sim({.queue_memory_bytes = 1024});
  Session* rules =
      open_local(sim.state(), {.name = "r", .when_behind = ConsumerOptions::WhenBehind::kPausePublishers})
          .value();
  change_local_filters(sim.state(), *rules, Texts{"in"}, {});
  Peer feeder(sim, "feeder");
  Peer other(sim, "other");
  feeder.hello.keep_alive_seconds = 1;
  for (const std::string& payload : numbered(500)) feeder.publish("in", payload, 0);
  other.publish("elsewhere", "passes");
  sim.advance(kMinute);
  sim.settle();
  EXPECT_THAT(other.accepted, ElementsAre("passes"));
  EXPECT_LT(sim.state().counts.queue_memory_bytes, 1200U);
  EXPECT_TRUE(is_congested(sim.state(), nullptr));
  Texts payloads;
  do {
    std::vector<Delivery> batch;
    take_local(sim.state(), *rules, batch, 1000);
    for (const Delivery& delivery : batch) payloads.emplace_back(delivery.message->payload);
  } while (feeder.write());
  EXPECT_EQ(payloads, numbered(500));
}

}  // namespace
}  // namespace weir::broker
