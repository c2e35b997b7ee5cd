#include <gmock/gmock.h>

#include "broker/consumers.h"
#include "broker/records.h"
#include "broker/simulation.h"

namespace weir::broker {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Texts = std::vector<std::string>;

// A publisher and a subscriber go about their business while links break, the disk fills, and the power
// fails at any point of a commit. Returns what was published and what arrived.
std::pair<Texts, Texts> run_with_faults(unsigned seed, std::uint8_t qos, bool honest_disk = true) {
  Simulation sim({.queue_memory_bytes = seed % 2 == 0 ? 1024U : 1U << 20}, seed);
  Peer publisher(sim, "publisher", kLong, mqtt::Version::k311);
  Peer subscriber(sim, "subscriber", kLong);
  mqtt::add_property(subscriber.hello_properties, mqtt::Property::kReceiveMaximum, 1 + seed % 20);
  subscriber.subscribe("t", {qos});
  publisher.connect();
  sim.settle();
  sim.disk.ignores_syncs = !honest_disk;
  int published = 0;
  for (int step = 0; step < 600; ++step) {
    Peer& peer = sim.random() % 2 == 0 ? publisher : subscriber;
    const unsigned roll = sim.random() % 100;
    if (roll < 25) {
      publisher.publish("t", std::to_string(published++), qos);
    } else if (roll < 50) {
      peer.read();
    } else if (roll < 75) {
      peer.write();
    } else if (roll < 90) {
      sim.commit();
    } else if (roll < 95) {
      peer.connect();
    } else if (roll < 96) {
      peer.hang_up();
    } else if (roll < 98) {
      sim.disk.full = sim.random() % 3 == 0;
    } else {
      sim.disk.cut_power_after(sim.random() % 24);
      sim.commit();
      peer.read();
      sim.disk.full = false;
      sim.crash();
    }
  }
  sim.disk.full = false;
  publisher.connect();
  subscriber.connect();
  Texts arrived = subscriber.take();
  EXPECT_EQ(publisher.accepted, numbered(published));
  EXPECT_THAT(sim.state().counts.queue_memory_bytes, 0);
  return {numbered(published), std::move(arrived)};
}

TEST(PowerLoss, Qos2ArrivesExactlyOnceAndInOrder) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    const auto [published, arrived] = run_with_faults(seed, 2);
    ASSERT_EQ(arrived, published) << "seed " << seed;
  }
}

TEST(PowerLoss, Qos1ArrivesAtLeastOnceAndFirstCopiesAreInOrder) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    auto [published, arrived] = run_with_faults(seed, 1);
    std::set<std::string> seen;
    std::erase_if(arrived, [&](const std::string& payload) { return !seen.insert(payload).second; });
    ASSERT_EQ(arrived, published) << "seed " << seed;
  }
}

TEST(PowerLoss, TheSameRunLosesMessagesOnADiskThatIgnoresSyncs) {
  const auto [published, arrived] = run_with_faults(1, 2, false);
  EXPECT_NE(arrived, published);
}

TEST(PowerLoss, AnOfflineSessionGetsAllOfTwentyThousand) {
  Simulation sim;
  Peer pump(sim, "pump", kLong);
  pump.subscribe("valve/#", {1});
  pump.hang_up();
  Peer publisher(sim, "publisher");
  for (const std::string& payload : numbered(20'000)) publisher.publish("valve/3", payload);
  publisher.read();
  EXPECT_THAT(publisher.accepted, IsEmpty());
  sim.commit();
  publisher.read();
  ASSERT_EQ(publisher.accepted.size(), 20'000U);
  sim.crash();
  EXPECT_TRUE(pump.connect());
  EXPECT_EQ(pump.take(), numbered(20'000));
  EXPECT_LT(sim.state().counts.store_bytes, 50'000U);
}

TEST(Restart, KeepsRetainedMessagesOptionsAndPacketIdentifiers) {
  Simulation sim;
  Peer peer(sim, "peer", kLong);
  peer.subscribe("a", {1, false, true}, 7);
  peer.publish("a", "finished");
  sim.settle();
  peer.acknowledges = false;
  peer.publish("gone", "x", 1, true);
  peer.publish("a", "unfinished", 1, true);
  sim.settle();
  peer.publish("gone", "", 1, true);
  sim.settle();
  const Peer::Received before = peer.received.back();
  peer.received.clear();
  sim.crash();
  peer.connect();
  ASSERT_EQ(peer.received.size(), 1U);
  EXPECT_EQ(peer.received[0].flags.packet_id, before.flags.packet_id);
  EXPECT_TRUE(peer.received[0].flags.duplicate && peer.received[0].flags.retain);
  EXPECT_EQ(peer.received[0].properties, "\x0b\x07");
  Peer fresh(sim, "fresh");
  fresh.subscribe("#", {1});
  EXPECT_THAT(fresh.take(), ElementsAre("unfinished"));
}

TEST(Restart, EachRetainedTopicHasOneRecordThoughSomeAreKeyedAsInFormat1) {
  Simulation sim;
  std::map<std::string, std::string> model;
  for (const std::string& topic : numbered(10)) {
    std::string record;
    ByteWriter out(record);
    write_message(out, {.topic = topic, .payload = model[topic] = "old " + topic, .qos = 1, .retain = true});
    ASSERT_TRUE(sim.store().commit({.changes = {store::Change::put(records::kRetained, topic, record)}}));
  }
  Peer peer(sim, "peer");
  for (int round = 0; round < 30; ++round) {
    if (round % 3 == 0) sim.crash();
    Peer reader(sim, "reader");
    reader.subscribe("#", {});
    std::vector<std::string> payloads;
    payloads.reserve(model.size());
    for (const auto& [topic, payload] : model) payloads.push_back(payload);
    ASSERT_THAT(reader.take(), testing::UnorderedElementsAreArray(payloads));
    ASSERT_EQ(sim.store().scan({records::kRetained}).value().size(), model.size());
    for (const std::string& payload : numbered(8, fmt::format("{} ", round))) {
      const std::string topic = std::to_string(sim.random() % 20);
      const bool removes = sim.random() % 3 == 0;
      peer.publish(topic, model[topic] = removes ? "" : payload, 1, true);
      if (removes) model.erase(topic);
    }
    sim.settle();
  }
}

TEST(Restart, ExpiryAndWillDelayRunOnThroughIt) {
  Simulation sim;
  Peer watcher(sim, "watcher", kLong);
  watcher.subscribe("will", {1});
  Peer peer(sim, "peer", 100);
  const std::string delay("\x18\0\0\0\x3c", 5);
  peer.hello.will = mqtt::Publish{"will", "gone", {delay}, 0, 1};
  peer.connect();
  peer.hang_up();
  sim.settle();
  sim.advance(50 * kSecond);
  sim.crash();
  watcher.connect();
  EXPECT_THAT(watcher.take(), IsEmpty());
  sim.advance(10 * kSecond);
  EXPECT_THAT(watcher.take(), ElementsAre("gone"));
  sim.advance(40 * kSecond);
  EXPECT_FALSE(peer.connect());
}

TEST(Disk, IsNotTouchedForSessionsThatAreNotPersistent) {
  Simulation sim;
  Peer peer(sim, "peer");
  const int syncs = sim.disk.syncs;
  peer.subscribe("t", {2});
  peer.publish("t", "one", 1);
  peer.publish("t", "two", 2);
  EXPECT_THAT(peer.take(), ElementsAre("one", "two"));
  EXPECT_EQ(sim.disk.syncs, syncs);
}

TEST(Disk, DoesNotDelayDeliveryAtQos1) {
  Simulation sim;
  Peer peer(sim, "peer", kLong);
  peer.subscribe("t", {1});
  peer.publish("t", "now");
  peer.read();
  EXPECT_EQ(peer.received.size(), 1U);
  EXPECT_THAT(peer.accepted, IsEmpty());
}

TEST(FullDisk, RefusesNewMessagesDeliversOldOnesAndRecovers) {
  Simulation sim;
  Peer pump(sim, "pump", kLong);
  pump.subscribe("t", {1});
  pump.hang_up();
  Peer publisher(sim, "publisher");
  Peer older(sim, "older", 0, mqtt::Version::k311);
  publisher.publish("t", "old");
  sim.settle();
  sim.disk.full = true;
  publisher.publish("t", "in doubt");
  sim.settle();
  publisher.publish("t", "refused");
  publisher.publish("elsewhere", "needs no disk");
  older.publish("t", "waits");
  pump.connect();
  EXPECT_THAT(pump.take(), ElementsAre("old"));
  EXPECT_THAT(publisher.accepted, ElementsAre("old", "needs no disk"));
  EXPECT_THAT(publisher.refused, ElementsAre("in doubt", "refused"));
  EXPECT_THAT(older.accepted, IsEmpty());
  sim.disk.full = false;
  EXPECT_THAT(pump.take(), ElementsAre("in doubt", "waits"));
  EXPECT_THAT(older.accepted, ElementsAre("waits"));
}

TEST(FullDisk, RetainedQos0DoesNotPileUpBehindIt) {
  Simulation sim({.backlog_bytes = 4096});
  Peer publisher(sim, "publisher");
  sim.disk.full = true;
  publisher.publish("t", "finds out", 1, true);
  sim.settle();
  for (const std::string& topic : numbered(2000, "passing/")) {
    publisher.publish(topic, "set", 0, true);
    publisher.publish(topic, "", 0, true);
  }
  EXPECT_LT(sim.state().journal.backlog_bytes(), 8192);
}

TEST(FullDisk, AnOlderClientWaitsInBoundedMemoryAndLosesNothing) {
  Simulation sim;
  Peer pump(sim, "pump", kLong);
  pump.subscribe("t", {2});
  Peer older(sim, "older", 0, mqtt::Version::k311);
  sim.disk.full = true;
  older.publish("t", "in doubt", 2);
  sim.settle();
  std::vector<std::string> sent = numbered(40, std::string(100'000, '.'));
  for (const std::string& payload : sent) older.publish("t", payload, 2);
  sim.settle();
  EXPECT_LT(sim.state().find_named("older", false)->client->deferred->bytes, 1'200'000);
  sim.disk.full = false;
  sent.insert(sent.begin(), "in doubt");
  EXPECT_TRUE(pump.take() == sent);
}

// Each commit acknowledges the inputs that it has copied, so each is copied once whatever is lost.
TEST(LocalCommit, IsAtomicAndOrderedThroughPowerLossAndAFullDisk) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Simulation sim({.queue_memory_bytes = 4096}, seed);
    Peer audit(sim, "audit", kLong);
    audit.subscribe("out", {2});
    const auto open = [&] { return open_local(sim.state(), {.name = "copier", .durable = true}).value(); };
    Session* copier = open();
    change_local_filters(sim.state(), *copier, Texts{"in"}, {});
    Peer publisher(sim, "publisher");
    for (const std::string& payload : numbered(200)) publisher.publish("in", payload);
    sim.settle();
    for (int step = 0; step < 1000; ++step) {
      std::vector<Delivery> batch;
      take_local(sim.state(), *copier, batch, 1 + sim.random() % 4);
      Commit commit;
      for (const Delivery& each : batch)
        commit.messages.push_back({.topic = "out", .payload = each.message->payload, .qos = 2});
      if (!batch.empty()) commit.acknowledgements.push_back({batch.back().sequence});
      apply_commit(sim.state(), commit, copier);
      sim.disk.full = step < 300 && sim.random() % 4 == 0;
      const bool crashes = step < 300 && sim.random() % 20 == 0;
      if (crashes) sim.disk.cut_power_after(sim.random() % 24);
      if (sim.random() % 3 == 0) sim.commit();
      audit.read();
      audit.write();
      if (!crashes) continue;
      sim.disk.full = false;
      sim.crash();
      copier = open();
      audit.connect();
    }
    ASSERT_EQ(audit.take(), numbered(200)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace weir::broker
