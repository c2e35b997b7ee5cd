// The network on real NATS servers, and the logic beside it.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <future>
#include <list>
#include <random>

#include "broker/hub.h"
#include "mesh/exchange/parcel.h"
#include "mesh/interest.h"
#include "mesh/jetstream.h"
#include "mesh/liveness.h"
#include "mesh/nats_network.h"
#include "mesh/objects.h"
#include "mesh/setup/node_files.h"
#include "store/data_folder.h"
#include "support/temp_folder.h"

namespace weir::mesh {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Appended = Log::Appended;
using State = Member::State;

// Returns the first result that counts as true.
template <typename Attempt>
auto eventually(Attempt attempt) {
  for (const Instant deadline = monotonic_now() + kMinute;; usleep(10'000)) {
    if (auto result = attempt(); result || monotonic_now() > deadline) return result;
  }
}

std::uint16_t free_port() {
  for (std::random_device random;;) {
    const auto port = static_cast<std::uint16_t>(20'000 + random() % 12'000);
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    const Descriptor probe(socket(AF_INET, SOCK_STREAM, 0));
    if (bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return port;
  }
}

class Servers {
 public:
  explicit Servers(int count) : pids_(count) {
    for (int i = 0; i < count; ++i)
      plan_.nodes.push_back({fmt::format("s{}", i), "127.0.0.1", true, false, free_port(), free_port()});
    for (int i = 0; i < count; ++i) start(i);
  }
  ~Servers() {
    for (std::size_t i = 0; i < pids_.size(); ++i) kill(i);
  }

  void start(std::size_t i) {
    const std::string config = folder_.write("conf" + std::to_string(i),
                                             nats_config(plan_, plan_.nodes[i], folder_ / std::to_string(i)));
    if ((pids_[i] = fork()) != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const char* program : {"nats-server", "/usr/sbin/nats-server"})
      execlp(program, program, "-c", config.c_str(), "-l", "/dev/null", nullptr);
    _exit(127);
  }
  void kill(std::size_t i) {
    if (pids_[i] <= 0) return;
    ::kill(pids_[i], SIGKILL);
    waitpid(std::exchange(pids_[i], 0), nullptr, 0);
  }
  void wipe(std::size_t i) { std::filesystem::remove_all(folder_ / (std::to_string(i) + "nats")); }

  Settings settings(const std::string& node, std::size_t server) const {
    const auto url = [](const NodePlan& each) {
      return fmt::format("nats://127.0.0.1:{}", each.client_port);
    };
    Settings settings{
        .node = node, .nats = url(plan_.nodes[server]), .credentials = {"weir", plan_.password}};
    for (const NodePlan& each : plan_.nodes) settings.core.push_back(url(each));
    return settings;
  }

 private:
  TempFolder folder_;
  ClusterPlan plan_{.password = "secret"};
  std::vector<pid_t> pids_;
};

struct Node {
  explicit Node(Settings given) : settings(std::move(given)) {}

  Result<> open() {
    network.reset();
    network = WEIR_TRY(open_network(settings, *hub));
    return {};
  }
  Network& joined() {
    WEIR_CHECK(network || open());
    EXPECT_TRUE(eventually([&] { return network->connected() && network->health().caught_up; }));
    return *network;
  }

  Settings settings;
  TempFolder folder;
  store::DataFolder data = store::DataFolder::open(folder.path()).value();
  std::unique_ptr<broker::Hub> hub =
      broker::Hub::open(*data.store, {}, std::make_shared<access::Policy>(), 1).value();
  std::unique_ptr<Network> network;
};

std::vector<Record> records_of(Log& log) {
  const std::uint64_t last = eventually([&] { return log.last_sequence(); }).value();
  std::vector<Record> all;
  EXPECT_TRUE(eventually([&] {
    for (Record& record :
         log.read(all.empty() ? 1 : all.back().sequence + 1, 32, ">").value_or(std::vector<Record>()))
      all.push_back(std::move(record));
    return !all.empty() && all.back().sequence == last;
  }));
  return all;
}

TEST(Log, OfRivalWritersOneWinsEachRoundAndNoRecordFollowsARivals) {
  Servers servers(3);
  std::list<Node> nodes;
  for (int i = 0; i < 3; ++i) nodes.emplace_back(servers.settings(fmt::format("n{}", i), i));
  const auto everywhere = [&](auto work) {
    std::vector<std::future<bool>> running;
    for (Node& node : nodes) running.push_back(std::async(std::launch::async, work, std::ref(node)));
    return std::ranges::count_if(running, [](auto& each) { return each.get(); });
  };
  ASSERT_EQ(3, everywhere([](Node& node) {
              return eventually([&] { return node.joined().log({"race"})->create(0); }).has_value();
            }));
  const auto log = nodes.front().network->log({"race"});
  ASSERT_EQ(log->last_sequence().value(), 1);

  constexpr std::uint64_t kRounds = 40;
  for (std::uint64_t round = 0; round < kRounds; ++round) {
    if (round == kRounds / 2) servers.kill(0);
    ASSERT_EQ(1, everywhere([&](Node& node) {
                const std::vector<Record> records(3, {fmt::format("round.{}", round), node.settings.node});
                return eventually([&] {
                         return node.network->log({"race"})->append(1 + 3 * round, records);
                       }) == Appended::kDone;
              }))
        << round;
  }
  const std::vector<Record> stored = records_of(*log);
  ASSERT_EQ(stored.size(), 1 + 3 * kRounds);
  for (std::size_t i = 1; i < stored.size(); ++i)
    EXPECT_EQ(stored[i].bytes, stored[i - (i - 1) % 3].bytes) << i;
  // With a server gone, a new log makes do with two replicas.
  EXPECT_TRUE(eventually([&] { return nodes.back().network->log({"late"})->create(0); }));
}

TEST(Log, RepeatsCountAsDoneAFullLogRefusesAndRecordsHaveNames) {
  Servers servers(1);
  Node node(servers.settings("a", 0));
  const auto log = node.joined().log({"app.count"});
  EXPECT_EQ(log->last_sequence().value(), 0);
  EXPECT_FALSE(log->next(1, ">").value());
  ASSERT_TRUE(log->create(100'000));
  ASSERT_TRUE(node.network->log({"app"})->create(0));
  const std::vector<Record> records = {
      {"data.0", "zero"}, {"state", "s"}, {"data.1", std::string("o\0e", 3)}};
  EXPECT_EQ(log->append(1, std::span(records).first(2)), Appended::kDone);
  EXPECT_EQ(log->append(1, records), Appended::kDone);
  EXPECT_EQ(log->append(1, std::span(records).last(1)), Appended::kFenced);
  EXPECT_EQ(log->next(3, "data.*").value()->bytes, records[2].bytes);
  EXPECT_EQ(log->last("data.>").value()->sequence, 4);
  EXPECT_EQ(log->read(1, 8, "data.*").value().size(), 2);
  EXPECT_EQ(find_object(*node.network, "/weir/app/count/data/0").value().record->bytes, "zero");
  EXPECT_EQ(find_object(*node.network, "/weir/app/count/data/").value().listing,
            "/weir/app/count/data/0\n/weir/app/count/data/1\n");

  const std::vector<Record> large = {{"large", std::string(60'000, 'x')}};
  EXPECT_EQ(log->append(4, large), Appended::kDone);
  EXPECT_EQ(log->append(4, large), Appended::kDone);
  EXPECT_EQ(log->append(5, large), Appended::kFull);
  ASSERT_TRUE(log->purge_below(6));
  EXPECT_EQ(log->append(5, large), Appended::kDone);
  EXPECT_EQ(records_of(*log).size(), 1);
  EXPECT_THAT(log->append(6, std::vector<Record>{{"a b", ""}}).error().message, HasSubstr("'a b'"));
  ASSERT_TRUE(log->erase());
  EXPECT_EQ(log->append(6, large), Appended::kFenced);
  EXPECT_THAT(node.network->log_names("").value(), ElementsAre("app"));
}

TEST(Log, APurgeTakesNoMoreWhenTheServersRestart) {
  Servers servers(3);
  Node node(servers.settings("a", 0));
  const auto log = node.joined().log({"kept"});
  const auto append = [&](std::uint64_t last, std::size_t count) {
    return eventually([&] { return log->append(last, std::vector<Record>(count, {"data", "x"})); });
  };
  ASSERT_TRUE(eventually([&] { return log->create(0); }));
  ASSERT_EQ(append(1, 150), Appended::kDone);
  ASSERT_TRUE(eventually([&] { return log->purge_below(140) == 140U; }));
  ASSERT_EQ(append(151, 3), Appended::kDone);
  for (std::size_t i = 0; i < 3; ++i) servers.kill(i);
  for (std::size_t i = 0; i < 3; ++i) servers.start(i);
  EXPECT_THAT(records_of(*log), testing::SizeIs(15));
}

TEST(Entries, ReachLateJoinersOutlastRestartsAndAreWrittenAgainIfNatsLosesThem) {
  Servers servers(1);
  Node a(servers.settings("a", 0)), b(servers.settings("b", 0));
  Network& writer = a.joined();
  for (const char* value : {"old", "new"}) {
    for (int i = 0; i < 2000; i += value[0] == 'o' ? 1 : 2) writer.put(fmt::format("k.{}", i), value);
    ASSERT_TRUE(writer.sync());
  }
  const auto count = [](const Node& node, const std::string& value) {
    return std::ranges::count(node.network->entries("k."), value, &Entry::value);
  };
  b.joined();
  EXPECT_EQ(count(b, "old"), 1000);
  EXPECT_EQ(count(b, "new"), 1000);
  const std::uint64_t before = b.network->health().received_bytes;
  writer.put("k.0", "");
  EXPECT_TRUE(eventually([&] { return count(b, "new") == 999; }));
  EXPECT_LT(b.network->health().received_bytes - before, 10'000);

  servers.kill(0);
  ASSERT_TRUE(a.hub->sync() && a.open());
  EXPECT_EQ(count(a, "old"), 1000);
  a.network->put("k.1", "offline");
  ASSERT_TRUE(a.network->sync() && a.open());
  servers.wipe(0);
  servers.start(0);
  EXPECT_TRUE(eventually([&] { return count(b, "offline") == 1; }));
  Node c(servers.settings("c", 0));
  c.joined();
  EXPECT_TRUE(eventually([&] { return count(c, "old") == 999 && c.network->members().size() == 3; }));

  const auto serving =
      b.network->serve("echo", [](std::string_view request) { return std::string(request) + "!"; });
  EXPECT_EQ(eventually([&] { return c.network->ask("b", "echo", "hi", kSecond); }), "hi!");
  EXPECT_THAT(c.network->ask("a", "echo", "hi", kMinute).error().message, HasSubstr("'a'"));

  const std::vector<broker::Interest> idle = {{"$share/g/x", true}}, busy = {{"$share/g/x"}};
  for (const auto& [key, value] : interest_entries(idle)) b.network->put(key, value);
  for (const auto& [key, value] : interest_entries(busy)) c.network->put(key, value);
  EXPECT_TRUE(eventually([&] { return shares_of_this_node(*b.network).empty(); }));
  EXPECT_NE(shares_of_this_node(*c.network), "");
}

TEST(Joining, AClusterOfAnotherVersionRefusesTheNodeByName) {
  Servers servers(1);
  Node node(servers.settings("press", 0));
  Traffic traffic;
  Connection connection(node.settings, [&] { return node.settings.core; }, traffic);
  JetStream jetstream(connection, "", 1);
  ASSERT_TRUE(eventually(
      [&] { return jetstream.ensure({"weir_entries", "weir.entry.>", "Weir protocol 7 cluster 1"}); }));
  EXPECT_THAT(node.open().error().message,
              HasSubstr("'press' is incompatible: it speaks protocol 1, and the cluster 7"));
}

TEST(Liveness, SilenceCountsOnlyWhileThisNodeIsInTouch) {
  Liveness liveness;
  Instant now = kDay;
  const auto hear = [&](int seconds, const std::string& name) {
    for (int i = 0; i < seconds; ++i) liveness.on_heartbeat(name, now += kSecond);
  };
  hear(1, "b");
  now += kMinute;  // Paused.
  EXPECT_FALSE(liveness.is_silent("b", now));
  EXPECT_FALSE(liveness.in_touch(now));
  hear(4, "c");
  EXPECT_FALSE(liveness.on_probed("b", State::kDown, now));
  hear(1, "c");
  EXPECT_TRUE(liveness.on_probed("b", State::kDown, now));
  EXPECT_EQ(liveness.verdict("b").silent_since, kDay + kSecond);
  EXPECT_TRUE(liveness.on_heartbeat("b", now));
  EXPECT_EQ(liveness.verdict("b").state, State::kUp);
}

TEST(Parcels, PiecesThatComeAgainLateChangeNothing) {
  const std::vector<std::string> parcels = {std::string(3 * kPieceBytes, 'a'),
                                            std::string(kPieceBytes + 1, 'b')};
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::string> sent, whole;
    Assembly assembly;
    const auto add = [&](const std::string& encoded) {
      if (std::string parcel; assembly.add(*Piece::read(encoded), parcel) == Assembly::Outcome::kComplete)
        whole.push_back(parcel);
    };
    for (std::size_t i = 0; i < parcels.size(); ++i) {
      for (const std::string& piece : cut_parcel("a", 5, i + 1, parcels[i])) {
        add(sent.emplace_back(piece));
        while (random() % 3 != 0) add(sent[random() % sent.size()]);
      }
    }
    EXPECT_TRUE(whole == parcels) << seed;
    EXPECT_FALSE(Piece::read(sent[0].substr(0, random() % sent[0].size())));
  }
}

TEST(Parcels, ARepeatIsToldFromASenderThatStartsAfresh) {
  const auto carried = [](broker::Sequence sequence, Timestamp arrival, broker::ChannelId channel = 0) {
    return Carried{{.arrival = arrival}, {}, sequence, channel};
  };
  Seen seen;
  EXPECT_TRUE(seen.is_new(carried(10, 100)));
  EXPECT_TRUE(seen.is_new(carried(11, 90)));
  seen = Seen::from_stored(seen.stored());
  EXPECT_FALSE(seen.is_new(carried(10, 100)));
  EXPECT_FALSE(seen.is_new(carried(11, 90)));
  EXPECT_TRUE(seen.is_new(carried(9, 80, 1)));
  EXPECT_TRUE(seen.is_new(carried(1, 200)));
  EXPECT_TRUE(seen.is_new(carried(2, 200)));
}

}  // namespace
}  // namespace weir::mesh
