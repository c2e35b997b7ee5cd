// The controller and the nodes together, on model switches.
#include <gmock/gmock.h>

#include "simulation.h"

namespace weir::fabric {
namespace {

using Host = Simulation::Host;
using testing::HasSubstr;

Settings plane(std::size_t budget = 2000, int trees = 1) {
  return {.topics = {"t/#"},
          .attributes = {{"x", 0, 64}, {"y", 0, 64}},
          .bits = 12,
          .prefixes = 6,
          .flow_budget = budget,
          .trees = trees};
}

struct Rectangle {
  int x = 0, y = 0, width = 64, height = 64;

  bool holds(int a, int b) const { return a >= x && a <= x + width && b >= y && b <= y + height; }
  std::string condition() const {
    return fmt::format("x BETWEEN {} AND {} AND y BETWEEN {} AND {}", x, x + width, y, y + height);
  }
};

class World : public Simulation {
 public:
  using Simulation::Simulation;

  int below(std::size_t limit) { return static_cast<int>(random() % limit); }

  void build_at_random() {
    const int count = 1 + below(8);
    for (int id = 1; id <= count; ++id) {
      add_switch(id);
      if (id > 1) add_link(id, 1 + below(id - 1));
    }
    for (int extra = below(2 * count); extra > 0; --extra)
      if (const int a = 1 + below(count), b = 1 + below(count); a != b) add_link(a, b);
    for (int left = 2 + below(4); left > 0; --left) {
      Settings own = settings;
      own.advertise = hosts.empty() || below(4) != 0;
      if (own.advertise) publishers.push_back(hosts.size());
      add_host(1 + below(count), own);
    }
    start();
  }
  void build_ring() {
    for (int id = 1; id <= 4; ++id) add_switch(id);
    for (int id = 1; id <= 4; ++id) add_link(id, id % 4 + 1);
    for (int id = 1; id <= 3; ++id) add_host(id, settings);
    publishers = {0, 1, 2};
  }
  void start() {
    for (const auto& [id, unused] : switches) connect(id);
    run(2 * kSecond);
  }

  void subscribe(Host& host, Rectangle wanted) {
    host.node->subscribe(host.node->schema().cover("t/#", wanted.condition()));
    subscriptions.emplace_back(&host, wanted);
  }
  void subscribe_at_random(int largest_power = 6) {
    const int size = 1 << below(largest_power + 1);
    subscribe(hosts[below(hosts.size())],
              {below(65 - size), below(65 - size), below(size + 1), below(size + 1)});
  }
  void unsubscribe(std::size_t index) {
    const auto [host, wanted] = subscriptions[index];
    host->node->unsubscribe(host->node->schema().cover("t/#", wanted.condition()));
    subscriptions.erase(subscriptions.begin() + static_cast<std::ptrdiff_t>(index));
  }

  // Every node that wants the event gets it once: through the fabric, or else it is left to the cluster.
  // Gives those.
  std::vector<std::string_view> publish(Host& from, int x, int y, const std::string& padding = "") {
    std::vector<std::string_view> wanting;
    for (Host& host : hosts) {
      host.arrivals = 0;
      const auto wants = [&](const auto& each) { return each.first == &host && each.second.holds(x, y); };
      if (&host != &from && std::ranges::any_of(subscriptions, wants)) wanting.push_back(host.name);
    }
    std::vector<std::string_view> left = wanting;
    const std::string payload = fmt::format(R"({{"x":{},"y":{}}}{})", x, y, padding);
    if (!left.empty()) from.node->carry({"t/a", payload}, left, now);
    flush(from);
    for (const Host& host : hosts) {
      EXPECT_EQ(host.arrivals + std::ranges::count(left, host.name), std::ranges::count(wanting, host.name))
          << payload << " from " << from.name << " to " << host.name;
      carried += host.arrivals;
    }
    return left;
  }

  // Aims at subscriptions' corners and insides. Once `settled`, the fabric must carry all that has a path.
  void publish_some(int count, bool settled) {
    for (; count > 0 && !subscriptions.empty(); --count) {
      const Rectangle aim = subscriptions[below(subscriptions.size())].second;
      const auto within = [&](int size) { return below(2) == 0 ? below(2) * size : below(size + 1); };
      Host& from = hosts[publishers[below(publishers.size())]];
      for (const std::string_view name :
           publish(from, aim.x + within(aim.width), aim.y + within(aim.height))) {
        const Host& to = *std::ranges::find(hosts, name, &Host::name);
        EXPECT_FALSE(settled && are_connected(from.place.at, to.place.at))
            << from.name << " passed over " << name;
      }
    }
  }

  // Slow switches are caught half-way through their changes. Stray datagrams look for loops while the nodes
  // hold back.
  void churn(int steps) {
    for (; steps > 0; --steps) {
      step(12);
      publish_some(2, false);
      send(hosts[below(hosts.size())], event_address({std::uint64_t{random()} << 32, 12}), "stray");
    }
  }
  void settle_and_check() {
    run(2 * kSecond);
    publish_some(40, true);
  }

  void toggle_a_link() {
    if (cables.empty()) return;
    const Place end = std::next(cables.begin(), below(cables.size()))->first;
    const bool up = !switches.at(end.at).ports.at(end.port);
    set_link(end, up);
    if (!up) step();  // What is sent before anyone can know is lost.
  }
  void toggle_a_switch() {
    const SwitchId id = 1 + below(switches.size());
    if (dead.erase(id) != 0) return connect(id);
    dead.insert(id);
    switches.at(id).clear_flows();
    disconnect(id);
    run(Node::kSilenceTime + kSecond);  // Nobody can tell the hosts on it.
  }

  std::size_t flow_mods() const {
    std::size_t total = 0;
    for (const auto& [id, each] : switches) total += each.flow_mods;
    return total;
  }

  std::vector<std::size_t> publishers;
  std::vector<std::pair<Host*, Rectangle>> subscriptions;
  int carried = 0;
};

TEST(Fabric, NoFalseNegativeDuplicateOrLoopOnRandomTopologies) {
  const char* wanted = std::getenv("WEIR_FABRIC_SEEDS");
  int carried = 0;
  for (unsigned seed = 1; seed <= (wanted ? std::stoul(wanted) : 12) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed, plane(seed % 3 == 0 ? 2000 : 24 + seed % 17, 1 << seed % 4));
    world.build_at_random();
    if (seed % 6 == 0) world.switches.at(1).capacity = 24 + seed % 13;
    for (int round = 0; round < 6; ++round) {
      for (int change = 0; change < 8; ++change) {
        for (int more = world.below(4); more > 0; --more) world.subscribe_at_random(round % 2 == 0 ? 3 : 6);
        for (int fewer = world.below(3); fewer > 0 && !world.subscriptions.empty(); --fewer)
          world.unsubscribe(world.below(world.subscriptions.size()));
        world.churn(4);
      }
      world.settle_and_check();
      world.below(4) == 0 ? world.toggle_a_switch() : world.toggle_a_link();
    }
    world.churn(20);
    world.settle_and_check();
    for (const auto& [id, each] : world.switches) EXPECT_LE(each.most_flows, world.settings.flow_budget);
    carried += world.carried;
  }
  EXPECT_GT(carried, 1000);
}

TEST(Fabric, OnlyFlowsThatChangeAreSentAndAllGoInTheEnd) {
  World world(1, plane());
  world.build_ring();
  world.start();
  const std::size_t fixed = world.switches.at(2).flows();
  world.subscribe(world.hosts[0], {0, 0, 64, 64});
  world.settle_and_check();
  const std::size_t before = world.flow_mods();
  world.subscribe(world.hosts[0], {3, 3, 9, 9});
  world.settle_and_check();
  EXPECT_EQ(world.flow_mods(), before);
  while (!world.subscriptions.empty()) world.unsubscribe(0);
  world.run(5 * kSecond);
  EXPECT_EQ(world.switches.at(2).flows(), fixed);
}

TEST(Fabric, ForwardingOutlastsTheControllerAndItsSuccessorChangesOnlyWhatIsStale) {
  World world(2, plane(40, 2));
  world.build_ring();
  world.start();
  for (int i = 0; i < 40; ++i) world.subscribe_at_random(3);
  world.run(5 * kSecond);
  world.controller.reset();
  world.run(15 * kSecond);
  world.publish_some(50, true);

  const std::size_t before = world.flow_mods();
  world.start_controller();
  world.churn(Controller::kRecoveryTime / World::kStep);
  world.settle_and_check();
  EXPECT_EQ(world.flow_mods(), before);

  world.controller.reset();
  while (!world.subscriptions.empty()) world.unsubscribe(0);
  world.subscribe(world.hosts[1], {0, 0, 64, 64});
  world.churn(20);
  world.start_controller();
  world.churn(Controller::kRecoveryTime / World::kStep);
  world.settle_and_check();
  EXPECT_EQ(world.switches.at(2).flows(),
            2 + 2 + 2);  // The fixed flows, and beacons and everything on each tree.
}

TEST(Fabric, ALinkThatFailsUnseenIsFoundByProbesOrElseByBeacons) {
  for (const bool controlled : {true, false}) {
    World world(3, plane());
    world.build_ring();
    world.start();
    for (Host& host : world.hosts) world.subscribe(host, {});
    world.settle_and_check();
    if (!controlled) world.controller.reset();
    world.switches.at(1).ports[1] = world.switches.at(2).ports[1] = false;
    world.run(8 * kSecond);
    EXPECT_EQ(world.publish(world.hosts[0], 1, 1).empty(), controlled);
  }
}

TEST(Fabric, AFullTableLowersThatSwitchsBudget) {
  World world(4, plane());
  world.build_ring();
  world.switches.at(2).capacity = 30;
  world.start();
  for (int i = 0; i < 60; ++i) {
    world.subscribe_at_random(2);
    world.churn(2);
  }
  world.settle_and_check();
  EXPECT_THAT(world.controller->status(),
              testing::ContainsRegex(R"("flow_budget":(2[4-9]|30),"coarsened":true)"));
}

TEST(Fabric, AFlowThatIsRefusedCostsNoEventAndNoRoom) {
  World world(8, plane());
  world.build_ring();
  world.start();
  for (int i = 0; i < 40; ++i) world.subscribe(world.hosts[0], {i % 7 * 8, i / 7 * 8, 0, 0});
  world.run(kSecond);
  ModelSwitch& full = world.switches.at(2);
  full.capacity = full.flows();
  // Its one flow would replace all the others.
  world.subscribe(world.hosts[0], {});
  for (int i = 0; i < 40; ++i) {
    world.step(4);
    world.publish(world.hosts[1], 0, 0);
  }
  world.settle_and_check();
  EXPECT_THAT(world.controller->status(), HasSubstr(fmt::format(R"("flow_budget":{},)", full.capacity)));
}

TEST(Fabric, FlowsThatOthersRemoveComeBack) {
  World world(9, plane());
  world.build_ring();
  world.switches.at(3).counts_flows = false;
  world.start();
  for (int i = 0; i < 10; ++i) world.subscribe_at_random(3);
  world.run(5 * kSecond);
  ModelSwitch& robbed = world.switches.at(2);
  const std::size_t before = robbed.flows();
  for (const auto remove : {&ModelSwitch::evict_longest_prefix, &ModelSwitch::clear_flows}) {
    (robbed.*remove)();
    world.run(3 * kSecond);
    EXPECT_EQ(robbed.flows(), before);
    world.settle_and_check();
  }
}

TEST(Fabric, ASlowSwitchKeepsItsLinksAndNodes) {
  World world(10, plane());
  world.build_ring();
  world.start();
  ModelSwitch& slow = world.switches.at(2);
  slow.turns_for_a_flow = 40;  // Three a second.
  const std::size_t flows = slow.flows(), changes = slow.flow_mods;
  for (int i = 0; i < 40; ++i) world.subscribe(world.hosts[0], {i % 7 * 8, i / 7 * 8, 0, 0});
  world.run(15 * kSecond);
  world.settle_and_check();
  EXPECT_EQ(slow.flows(), flows + 40);
  EXPECT_EQ(slow.flow_mods, changes + 40);
}

TEST(Fabric, NothingIsLostWhenSwitchesReconnect) {
  World world(11, plane());
  world.build_ring();
  world.publishers.push_back(world.hosts.size());
  world.add_host(1, world.settings);
  world.start();
  for (Host& host : world.hosts) world.subscribe(host, {});
  world.run(Controller::kRecoveryTime);
  world.disconnect(1);
  world.connect(1);
  world.churn(100);
  world.settle_and_check();

  for (SwitchId id = 1; id <= 4; ++id) world.disconnect(id);
  for (const SwitchId id : {2, 4, 1, 3}) {
    world.connect(id);
    world.churn(100);
  }
  world.settle_and_check();
}

TEST(Fabric, AnOrdinaryNetworkThatJoinsThreeSwitchesIsLeftAlone) {
  World world(12, plane());
  world.build_ring();
  for (const SwitchId id : {1, 3, 4}) world.lan.push_back(world.new_port(id));
  for (SwitchId id = 1; id <= 4; ++id) world.connect(id);
  for (int i = 0; i < 20; ++i) {
    world.step();
    ASSERT_LT(world.switches.at(1).packet_outs, 50) << "a storm of probes";
  }
  for (Host& host : world.hosts) world.subscribe(host, {});
  world.settle_and_check();
  // It would still get, and forward, what the other two sent there.
  world.disconnect(4);
  world.run(7 * kSecond);
  world.settle_and_check();
  const std::string status = world.controller->status();
  EXPECT_THAT(status, HasSubstr(R"("switch":"0000000000000001","port":1,"peer")"));
  EXPECT_THAT(status, testing::Not(HasSubstr(R"("switch":"0000000000000001","port":4,"peer")")));
}

TEST(Fabric, StrangersAndReplaysChangeNothing) {
  World world(5, plane());
  world.build_ring();
  Host& stranger = world.add_host(4, world.settings, std::string(32, 'x'));
  world.start();
  Host& member = world.hosts[0];
  world.subscribe(member, {0, 0, 9, 9});
  world.run(kSecond);
  world.unsubscribe(0);
  world.run(5 * kSecond);

  const std::size_t before = world.flow_mods();
  world.subscribe(stranger, {});
  for (const std::string& request : std::vector(member.requests))
    for (const Host* from : {&stranger, &member}) world.send(*from, kControllerAddress, request);
  world.run(2 * kSecond);
  EXPECT_EQ(world.flow_mods(), before);
  EXPECT_THAT(world.controller->status(), testing::Not(HasSubstr(stranger.name)));
  EXPECT_THAT(world.controller->status(), HasSubstr(R"("node":"n1","switch":"0000000000000001")"));

  world.subscribe(member, {});
  world.run(kSecond);
  std::vector<std::string_view> nodes{member.name};
  world.hosts[1].node->carry({"t/a", R"({"x":1,"y":1})"}, nodes, world.now);
  const auto [to, event] = world.hosts[1].outbox.at(0);
  for (int copy = 0; copy < 3; ++copy) world.send(stranger, to, event);
  world.flush(world.hosts[1]);
  EXPECT_EQ(member.arrivals, 1);
}

TEST(Fabric, WhatItCannotCarryIsLeftToTheCluster) {
  Settings settings = plane();
  settings.max_rate = 100;
  World world(6, settings);
  world.build_ring();
  settings.bits = 11;
  world.add_host(4, settings);
  world.start();
  for (Host& host : world.hosts) world.subscribe(host, {0, 0, 99, 99});
  world.run(kSecond);
  Host& from = world.hosts[0];
  EXPECT_THAT(world.publish(from, 64, 0), testing::ElementsAre("n4"));
  EXPECT_EQ(world.publish(from, 65, 0).size(), 3);
  EXPECT_EQ(world.publish(from, 1, 1, std::string(1180, ' ')).size(), 3);
  world.carried = 0;
  for (int i = 0; i < 50; ++i) world.publish(from, 1, 1);
  EXPECT_EQ(world.carried, 2 * 9);  // A burst is a tenth of a second's worth.
}

TEST(Fabric, DamagedOpenFlowEndsThatConnectionAlone) {
  World world(7, plane());
  world.build_ring();
  world.start();
  for (Host& host : world.hosts) world.subscribe(host, {});
  world.run(kSecond);

  // A whole conversation to damage: it has every kind of message that a switch sends.
  ModelSwitch twin = world.switches.at(1);
  openflow::Writer asking;
  asking.ask_features();
  asking.ask_ports();
  asking.ask_flows();
  asking.ask_flow_count();
  asking.barrier();
  twin.connect();
  twin.receive(asking.take());
  twin.work(SIZE_MAX);
  twin.set_port(1, true);
  twin.forward(1, write_frame({{}, multicast_station(kControllerAddress), world.settings.port, "text"}));
  std::string talk = twin.to_controller;
  talk[16] = 0x55;  // Another datapath id.

  int faults = 0;
  for (int trial = 0; trial < 400; ++trial) {
    std::string damaged = talk;
    for (int hits = 0; hits < 6; ++hits)
      damaged[24 + world.below(talk.size() - 24)] = static_cast<char>(world.random());
    world.controller->connect(99);
    const std::size_t cut = world.below(talk.size());
    for (const std::string& piece : {damaged.substr(0, cut), damaged.substr(cut)})
      world.controller->receive(99, piece, world.now);
    faults += world.controller->fault(99).has_value();
    world.controller->disconnect(99, world.now);
  }
  EXPECT_GT(faults, 50);
  world.run(Controller::kRecoveryTime);
  world.settle_and_check();
}

}  // namespace
}  // namespace weir::fabric
