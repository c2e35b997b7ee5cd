// A cluster gives the rows of one engine, whichever instances are killed, doubled, moved or rescaled on the
// way.
#include <gmock/gmock.h>

#include "cluster/inputs.h"
#include "cluster/instance.h"
#include "cluster/log_writer.h"
#include "cluster/memory_network.h"
#include "cluster/pace.h"
#include "cluster/publisher.h"
#include "cluster/tail.h"
#include "support/staying_advisor.h"

namespace weir::cluster {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

constexpr const char* kRules = R"sql(
CREATE STREAM a AS SELECT * FROM topic('a/{k}', time => t, lateness => '5s');
CREATE STREAM b AS SELECT * FROM topic('b/{k}', time => t, lateness => '5s');
CREATE STREAM untimed AS SELECT * FROM topic('a/{k}');
CREATE TABLE settings AS SELECT k, v AS most FROM topic('set/{k}') KEY k;

CREATE RULE plain AS SELECT k, n FROM untimed WHERE v > 4 INTO topic('out');
CREATE RULE tumbling AS SELECT k, window_start, count(*) AS n, sum(v) FROM a GROUP BY k, tumble('10s')
  HAVING n > 1 INTO topic('chain/{k}');
CREATE RULE hopping AS SELECT k, window_end, median(v) FROM a GROUP BY k, hop('30s', every => '10s') INTO topic('out');
CREATE RULE arrivals AS SELECT k, window_start, count(*) FROM untimed GROUP BY k, tumble('7s') INTO topic('out');
CREATE RULE totals AS SELECT k, count(*), sum(v) FROM untimed GROUP BY k INTO topic('out');
CREATE RULE sessions AS SELECT k, window_start, count(*) FROM a GROUP BY k, session('6s') INTO topic('out');
CREATE RULE history AS SELECT n, lag(v) OVER (PARTITION BY k) FROM a INTO topic('out');
CREATE RULE held AS SELECT k, alarm, event_time, n FROM a ALARM BY k WHEN v > 3 FOR '3s' INTO topic('out');
CREATE RULE silent AS SELECT k, alarm, event_time FROM a ALARM BY k WHEN SILENT FOR '8s' INTO topic('out');
CREATE RULE twice AS SELECT window_start, max(total) FROM (SELECT k, sum(v) AS total FROM a GROUP BY k, tumble('5s'))
  GROUP BY tumble('20s') INTO topic('out');
CREATE RULE looked_up AS SELECT n, most FROM untimed LEFT JOIN settings USING (k) INTO topic('out');
CREATE RULE paired AS SELECT a.n, b.n FROM a JOIN b
  ON a.k = b.k AND b.event_time BETWEEN a.event_time - '2s' AND a.event_time + '6s' INTO topic('out');
CREATE RULE chained AS SELECT k, n * 2 FROM topic('chain/{k}') INTO topic('out');
)sql";

constexpr std::size_t kNodes = 3;
constexpr Micros kPatience = 2 * kMinute;

struct Message {
  std::string topic, payload;
  Timestamp arrival = 0;
};

// None is late.
std::vector<Message> random_messages(std::mt19937& random, std::size_t count) {
  std::vector<Message> messages;
  Timestamp arrival = 1000 * kSecond;
  for (std::size_t n = 0; n < count; ++n) {
    arrival += static_cast<Micros>(random() % 40 == 0 ? 25 * kSecond : 1 + random() % kSecond);
    const unsigned kind = random() % 20, key = random() % 7, delay = random() % 4, value = random() % 9;
    messages.push_back({fmt::format("{}/{}",
                                    kind == 0  ? "set"
                                    : kind < 6 ? "b"
                                               : "a",
                                    key),
                        fmt::format(R"({{"t":{},"n":{},"v":{}}})", arrival / kSecond - delay, n, value),
                        arrival});
  }
  return messages;
}

struct Rows final : dataflow::Discard {
  void on_output(const dataflow::Output& output) override {
    by_rule[output.flow.name()].emplace(output.body);
  }
  std::map<std::string, std::multiset<std::string>> by_rule;
};

std::vector<dataflow::Change> run_sql(dataflow::Program& program, const std::string& text) {
  const dataflow::Script script = dataflow::Script::parse(text, "").value();
  std::vector<dataflow::Change> changes;
  for (const sql::Statement& statement : script.statements)
    std::ranges::copy(program.apply(program.edit_for(script, statement, "").value()).value(),
                      std::back_inserter(changes));
  return changes;
}

struct SummarisingAdvisor final : StayingAdvisor {
  std::string decompose(const Surroundings&) override { return "always"; }
};

struct Node {
  Node(Memory& memory, const std::string& name) : network(memory, name), context(network, advisor) {
    context.hosting = [](const std::atomic<bool>&) { return Hosting{}; };
    context.retained = [](const std::string&, const auto&) {};
    context.publish_rejection = [](const std::string&, const std::string& rejection) {
      ADD_FAILURE() << rejection;
    };
    context.started = 0;
  }

  std::vector<dataflow::Change> define(const std::string& text, Timestamp now) {
    std::vector<dataflow::Change> changes = run_sql(program, text);
    EXPECT_TRUE(Publisher(context).put_changes(program, changes, now));
    return changes;
  }
  Flowgraph graph(Timestamp now = 1) {
    return make_flowgraph(context.registry.read(), network.members(), now);
  }

  MemoryNetwork network;
  SummarisingAdvisor advisor;
  Context context;
  dataflow::Discard nowhere;
  dataflow::Program program{nowhere, {}};
  mesh::Worker worker;
  std::optional<LogWriter> ingest;
};

class Simulation {
 public:
  explicit Simulation(unsigned seed) : random_(seed) {
    for (std::size_t i = 0; i < kNodes; ++i)
      nodes_.push_back(std::make_unique<Node>(memory_, fmt::format("n{}", i)));
    first().define(kRules, 1);
    std::set<std::string> everything;
    for (const auto& [id, delivery] : first().graph().deliveries) everything.insert(id);
    first().context.registry.tidy({}, everything);
    for (const auto& node : nodes_) {
      node->ingest.emplace(node->context, ingest_log(node->network.self()), node->worker);
      EXPECT_TRUE(node->ingest->take_over());
    }
    for (const auto& [id, delivery] : first().graph().deliveries) {
      Reading& reading = readings_.emplace_back(Tail::open(*delivery.deployment, rows, {}).value(), first(),
                                                delivery_name(id, "n0"));
      reading.inputs.follow(delivery.upstream);
    }
    memory_.timeouts_in_100 = 2;
  }

  void publish(const Message& message) {
    Object object{.progress = {message.arrival, kLongAgo}, .chunks = {{}}};
    add_message(object.chunks.front(), {message.topic, message.payload, message.arrival});
    EXPECT_TRUE(any_node().ingest->commit(std::move(object)));
    promise(message.arrival);
  }
  void promise(Timestamp frontier) {
    for (const auto& node : nodes_) node->ingest->promise({frontier, kLongAgo}, false);
  }

  void disturb() {
    const Flowgraph graph = first().graph();
    const InstanceSpec& spec =
        std::next(graph.instances.begin(), static_cast<long>(random_() % graph.instances.size()))->second;
    if (!jobs_.contains(spec.log.name) || spec.successor) return;
    if (!spec.layout.hosts.empty() && have_begun(graph, spec.stage)) return relay_out(spec);
    // The old owner lives on for a while, as a paused one would.
    zombie_ = std::exchange(jobs_[spec.log.name], start_instance(any_node().context, spec));
    ++takeovers;
  }
  void bury_zombie() { zombie_.reset(); }

  // Returns the lowest frontier that any rule's output has reached.
  Timestamp step(Timestamp wanted = kNever) {
    const Flowgraph graph = first().graph();
    std::erase_if(jobs_, [&](const auto& job) { return !graph.instances.contains(job.first); });
    for (const auto& [name, spec] : graph.instances) {
      std::unique_ptr<Job<InstanceSpec>>& job = jobs_[name];
      if (!job) job = start_instance(any_node().context, spec);
      if (job->spec()->successor.has_value() != spec.successor.has_value() ||
          job->spec()->readers.size() != spec.readers.size())
        job->update(spec);
    }
    Timestamp lowest = kNever;
    for (Reading& reading : readings_) {
      const Timestamp now = wall_now();
      reading.inputs.fetch(now);
      while (reading.inputs.take_next(now, [&](const Chunk& chunk, const ChunkAddress&) {
        return reading.tail.take(chunk).has_value();
      })) {
      }
      lowest = std::min(lowest, reading.inputs.progress(now).frontier);
      reading.inputs.release(reading.inputs.cursors());
      reading.inputs.report(wanted, now);
    }
    for (int i = 0; i < 4; ++i) {
      for (const auto& node : nodes_) node->network.deliver_signals();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return lowest;
  }

  Rows rows;
  int takeovers = 0, layouts = 0;

 private:
  struct Reading {
    Reading(Tail opened, Node& node, std::string name)
        : tail(std::move(opened)), inputs(node.context, node.worker, {std::move(name)}, {}) {}
    Tail tail;
    Inputs inputs;
  };

  Node& first() { return *nodes_.front(); }
  Node& any_node() { return *nodes_[random_() % kNodes]; }

  bool have_begun(const Flowgraph& graph, const std::string& stage) {
    return random_() % 3 != 0 && std::ranges::all_of(graph.instances, [&](const auto& each) {
             return each.second.stage != stage || each.second.successor ||
                    (jobs_.contains(each.first) && jobs_[each.first]->ready);
           });
  }

  // Each instance seals wherever it has got to, so the next generation inherits unequal cursors.
  void relay_out(const InstanceSpec& spec) {
    dataflow::Discard nowhere;
    const bool splits =
        LoadedRule::load(*spec.deployment, nowhere, {}).value()->stages[spec.stage_index].splits;
    Layout next{spec.layout.generation + 1, {}, spec.layout.hosts, {}};
    next.hosts.resize(splits ? 1 + random_() % 4 : 1, {"n0", {}});
    first().context.registry.put_layout(spec.stage, next);
    ++layouts;
  }

  std::mt19937 random_;
  Memory memory_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::list<Reading> readings_;
  std::map<std::string, std::unique_ptr<Job<InstanceSpec>>> jobs_;
  std::unique_ptr<Job<InstanceSpec>> zombie_;
};

class SameRows : public testing::TestWithParam<unsigned> {};

TEST_P(SameRows, ThroughTakeoversAndRescaling) {
  std::mt19937 random(GetParam());
  const std::vector<Message> messages = random_messages(random, 400);
  const Timestamp end = messages.back().arrival + kMinute;
  Rows expected;
  dataflow::Program one_node(expected, {});
  run_sql(one_node, kRules);
  for (const Message& message : messages) {
    one_node.engine().ingest({message.topic, message.payload, message.arrival});
    one_node.engine().advance(message.arrival);
  }
  one_node.engine().advance(end);

  Simulation cluster(GetParam());
  for (const Message& message : messages) {
    cluster.publish(message);
    cluster.step();
    if (random() % 3 == 0) cluster.disturb();
  }
  cluster.bury_zombie();
  cluster.promise(end);
  const Instant deadline = monotonic_now() + kPatience;
  while (cluster.step(end) < end) ASSERT_LT(monotonic_now(), deadline);

  EXPECT_GT(cluster.takeovers, 10);
  EXPECT_GT(cluster.layouts, 5);
  ASSERT_THAT(expected.by_rule, SizeIs(13));
  for (const auto& [rule, rows] : expected.by_rule) EXPECT_EQ(cluster.rows.by_rule[rule], rows) << rule;
}

INSTANTIATE_TEST_SUITE_P(Seeds, SameRows, testing::Values(1, 2, 3));

std::vector<std::string> stages_of(const Flowgraph& graph, const std::string& rule) {
  std::vector<std::string> ids;
  for (const StageRef& stage : graph.present.at("rule " + rule)->stages) ids.push_back(stage.id);
  return ids;
}

TEST(Flowgraph, EqualWindowsAreSharedAndRunningTotalsAreNot) {
  Memory memory;
  Node node(memory, "n");
  node.define(R"sql(
    CREATE RULE all_of AS SELECT k, max(v) AS top FROM topic('a') GROUP BY k, tumble('1m') INTO topic('x');
    CREATE RULE high AS SELECT max(v) + 1, k FROM topic('a') GROUP BY k, tumble('1m') HAVING max(v) > 9 INTO topic('y');
    CREATE RULE early AS SELECT k, count(*) FROM topic('a') GROUP BY k INTO topic('x');
    CREATE RULE late AS SELECT k, count(*) FROM topic('a') GROUP BY k INTO topic('y');)sql",
              1);
  const Flowgraph graph = node.graph();
  EXPECT_EQ(stages_of(graph, "all_of"), stages_of(graph, "high"));
  EXPECT_EQ(stages_of(graph, "early")[0], stages_of(graph, "late")[0]);
  EXPECT_NE(stages_of(graph, "early")[1], stages_of(graph, "late")[1]);

  node.define("DROP RULE all_of", 2);
  EXPECT_EQ(stages_of(node.graph(kHour), "high"), stages_of(graph, "high"));
  EXPECT_THAT(node.graph(kHour).instances.at(stages_of(graph, "high")[1] + ".g0-0").rules,
              ElementsAre("high"));
  node.define("DROP RULE high; DROP RULE early; DROP RULE late", 3);
  EXPECT_THAT(node.graph(kHour).instances, IsEmpty());
}

TEST(Flowgraph, ReplacingKeepsStateOnlyIfTheStatefulPartIsEqual) {
  Memory memory;
  Node node(memory, "n");
  node.define("CREATE RULE r AS SELECT k, sum(v) FROM topic('a') GROUP BY k INTO topic('x')", 1);
  const auto replace = [&](const char* aggregate, Timestamp now) {
    return node
        .define(
            fmt::format("CREATE OR REPLACE RULE r AS SELECT k, {} FROM topic('a') GROUP BY k INTO topic('y')",
                        aggregate),
            now)
        .front()
        .kept_state;
  };
  EXPECT_EQ(replace("sum(v) * 2", kSecond), true);
  EXPECT_EQ(replace("max(v)", 2 * kSecond), false);
}

TEST(Flowgraph, EditsOnBothSidesOfAPartitionConverge) {
  Memory left, right;
  Node a(left, "a"), b(right, "b");
  for (Node* node : {&a, &b})
    node->define("CREATE STREAM s AS SELECT * FROM topic('t'); CREATE FUNCTION f(x) AS x", 1);
  a.define("DROP STREAM s; DROP FUNCTION f; CREATE RULE r AS SELECT 1 FROM topic('t') INTO topic('x')", 20);
  b.define("CREATE RULE uses AS SELECT v FROM s INTO topic('x')", 10);
  b.define("CREATE RULE r AS SELECT 2 FROM topic('t') INTO topic('x')", 30);
  left.entries.insert(right.entries.begin(), right.entries.end());
  right.entries = left.entries;

  for (Node* node : {&a, &b}) {
    const Definitions merged = node->context.registry.read().definitions;
    EXPECT_THAT(merged.at("rule r")->sql, testing::HasSubstr("SELECT 2"));
    EXPECT_TRUE(merged.at("function f")->dropped);
    EXPECT_FALSE(merged.at("stream s")->dropped) << "a rule still uses it";
  }
}

TEST(Flowgraph, ARuleOutlastsTheRemovalOfItsOldVersionAndEditsLeaveNothingBehind) {
  Memory memory, heard;
  Node a(memory, "a"), b(memory, "b"), follower(heard, "c");
  const auto replace = [](Node& node, int n) {
    node.define(fmt::format("CREATE OR REPLACE RULE r AS SELECT {} FROM topic('t') INTO topic('x')", n),
                n * kHour);
  };
  const auto sql_at = [](Node& node) { return node.context.registry.read().definitions.at("rule r")->sql; };
  for (int n = 1; n <= 5; ++n) replace(a, n);
  EXPECT_THAT(memory.entries, SizeIs(1));
  heard.entries = memory.entries;
  EXPECT_THAT(sql_at(follower), testing::HasSubstr("SELECT 5"));
  heard.entries.clear();
  EXPECT_THAT(sql_at(follower), testing::HasSubstr("SELECT 5"));

  replace(b, 6);
  replace(a, 7);
  a.context.registry.tidy({}, {});
  heard.entries = memory.entries;
  EXPECT_THAT(sql_at(follower), testing::HasSubstr("SELECT 7"));
}

TEST(Flowgraph, AnotherNodeStandsInOnlyWhereItCanReachTheLog) {
  Memory memory;
  Node a(memory, "a"), b(memory, "b"), leaf(memory, "leaf");
  memory.members[2].site = "leaf";
  a.define("CREATE RULE r AS SELECT k, count(*) FROM topic('t') GROUP BY k INTO topic('x')", 1);
  memory.members[0].state = memory.members[2].state = mesh::Member::State::kUnreachable;
  const Flowgraph graph = b.graph();
  const std::vector<std::string> stages = stages_of(graph, "r");
  EXPECT_EQ(graph.instances.at(stages[1] + ".g0-0").host, "b");
  EXPECT_EQ(graph.instances.at(stages[0] + ".a").host, "b");
  EXPECT_EQ(graph.instances.at(stages[0] + ".leaf").host, "");
}

TEST(LogWriter, FencesTheOldOwnerAndSplitsWhatIsTooLargeForARecord) {
  Memory memory;
  Node a(memory, "a"), b(memory, "b");
  LogWriter old(a.context, {"log", {}}, a.worker), heir(b.context, {"log", {}}, b.worker);
  ASSERT_TRUE(old.take_over());
  std::mt19937 random(1);
  std::string noise(2'000'000, '\0');
  std::ranges::generate(noise, [&] { return static_cast<char>(random()); });
  ASSERT_TRUE(old.commit({.chunks = {{.bytes = noise}}}, &noise));

  const ObjectPtr last = heir.take_over().value();
  EXPECT_TRUE(last->chunks.at(0).bytes == noise);
  EXPECT_TRUE(read_state(heir.log(), *last).value() == noise);
  EXPECT_FALSE(old.commit({}));
  EXPECT_TRUE(heir.commit({}));
}

TEST(LogWriter, PurgesOnlyWhatEveryReaderAndItsOwnSnapshotAreDoneWith) {
  Memory memory;
  Node node(memory, "a");
  const mesh::LogAddress log{"log", {}};
  LogWriter writer(node.context, log, node.worker);
  const std::string state = "state";
  ASSERT_TRUE(writer.take_over() && writer.commit({}) && writer.commit({}) && writer.commit({}, &state) &&
              writer.commit({}));
  std::vector<Reader> readers = {{"fast", "a"}, {"slow", "b"}};
  Timestamp now = kDay;
  const auto first_after = [&](const char* reader, std::uint64_t done_with) {
    node.network.signal({}, report_subject(log), encode(Report{.reader = reader, .done_with = done_with}));
    node.network.deliver_signals();
    for (int round = 0; round < 2; ++round) writer.collect_garbage(readers, now += kMinute);
    return memory.streams["log"].records.begin()->first;
  };
  EXPECT_EQ(first_after("fast", 7), 1U);
  EXPECT_EQ(first_after("slow", 3), 4U);
  readers[1].silent_since = now;
  EXPECT_EQ(first_after("fast", 7), 4U);
  now += kHour;
  EXPECT_EQ(first_after("fast", 7), 5U) << "the snapshot's first record";
}

TEST(LogWriter, AStuckReaderLosesItsPlaceOnlyInAFullLog) {
  Memory memory;
  Node node(memory, "a");
  const mesh::LogAddress log{"log", {}};
  LogWriter writer(node.context, log, node.worker);
  ASSERT_TRUE(writer.take_over() && writer.commit({}) && writer.commit({}) && writer.commit({}));
  const std::vector<Reader> readers = {{"slow", "a"}, {"stuck", "a"}};
  Timestamp now = kDay;
  const auto first_after_a_while = [&] {
    for (int round = 0; round < 4; ++round) {
      node.network.signal({}, report_subject(log), encode(Report{.reader = "slow", .done_with = 2}));
      node.network.deliver_signals();
      writer.collect_garbage(readers, now += kMinute);
    }
    return memory.streams["log"].records.begin()->first;
  };
  EXPECT_EQ(first_after_a_while(), 1U);
  node.context.log_bytes = 1;
  EXPECT_EQ(first_after_a_while(), 3U);
}

// A power cut takes the end of a log, and a new disk all of it.
TEST(Inputs, WhatIsWrittenInPlaceOfLostRecordsIsReadOnce) {
  for (const std::uint64_t kept : {0, 3}) {
    Memory memory;
    Node source(memory, "source"), node(memory, "node");
    const mesh::LogAddress log{"log", {}};
    const auto write_as_new_owner = [&](std::string_view letters) {
      source.ingest.emplace(source.context, log, source.worker);
      EXPECT_TRUE(source.ingest->take_over());
      for (const char letter : letters) EXPECT_TRUE(source.ingest->commit({.chunks = {{.bytes = {letter}}}}));
    };
    std::string stored = encode(Cursors{});
    const auto read_on = [&] {
      Inputs inputs(node.context, node.worker, {"reader"}, decode<Cursors>(stored).value());
      inputs.follow({.sources = {{log}}});
      inputs.release(inputs.cursors());
      inputs.report(kNever, wall_now());
      node.network.deliver_signals();
      for (const Timestamp now : {kDay, 2 * kDay})
        source.ingest->collect_garbage({{{"reader", "node"}}}, now);
      source.network.deliver_signals();
      for (int round = 0; round < 5; ++round) inputs.fetch(wall_now());
      std::string letters;
      while (inputs.take_next(
          0, [&](const Chunk& chunk, const ChunkAddress&) { return !(letters += chunk.bytes).empty(); })) {
      }
      stored = encode(inputs.cursors());
      return letters;
    };
    write_as_new_owner("abcd");
    EXPECT_EQ(read_on(), "abcd");

    Memory::Stream& stream = memory.streams["log"];
    stream.records.erase(stream.records.upper_bound(stream.last = kept), stream.records.end());
    write_as_new_owner("efghijkl");
    EXPECT_EQ(read_on(), "efghijkl") << kept;
    write_as_new_owner("m");
    EXPECT_EQ(read_on(), "m") << kept;
  }
}

TEST(Inputs, AReaderThatWasAwayForLongPassesOverAnErasedGeneration) {
  Memory memory;
  Node node(memory, "n");
  const Host host{"n", {}};
  LogWriter writer(node.context, instance_log("stage", 2, 0, host), node.worker);
  ASSERT_TRUE(writer.take_over() && writer.commit({.chunks = {{.bytes = "row"}}}));
  Inputs inputs(node.context, node.worker, {"reader"}, {{0, {host}}, {{"stage.g0-0", 7}}});
  inputs.follow({.stage = "stage", .layout = {2, {host}}});
  for (int minute = 1; minute < 10; ++minute) inputs.fetch(wall_now() + minute * kMinute);
  EXPECT_TRUE(inputs.take_next(0, [](const Chunk&, const ChunkAddress&) { return true; }));
}

TEST(Packing, WhatWasStoredBeforeEpochsIsStillRead) {
  const std::string cursor =
      encode(std::string("log")) + encode(std::uint64_t{7}) + encode(std::uint32_t{2}) + encode(true);
  const std::vector<Cursor> cursors = decode<std::vector<Cursor>>('\2' + cursor + cursor).value();
  EXPECT_EQ(std::tuple(cursors.at(1).after, cursors.at(1).chunks, cursors.at(1).has_fed),
            std::tuple(7, 2, true));
  std::string object = encode(Object{.owner = "a"});
  object.resize(object.size() - encode(Epoch{}).size());
  EXPECT_EQ(decode<Object>(object).value().owner, "a");
}

TEST(Appetite, FillsAboutASecondOfTheLinkAndNoMoreThanTheWindow) {
  constexpr std::size_t kObject = 100'000;
  const auto settles_at = [](Micros each, std::size_t room) {
    Appetite appetite;
    for (int read = 0; read < 20; ++read) {
      const std::size_t count = appetite.count(room);
      appetite.note(count, count * kObject, 5 * count * kObject, each * static_cast<Micros>(count));
    }
    return appetite.count(room);
  };
  EXPECT_THAT(settles_at(200 * kMillisecond, 1000 * kObject),
              testing::AllOf(testing::Ge(4U), testing::Le(10U)));
  EXPECT_EQ(settles_at(5 * kSecond, 1000 * kObject), 1U);
  EXPECT_EQ(settles_at(kMillisecond, 102 * kObject), 20U);
}

TEST(Pace, AsksForHelpOnlyWhenItsOwnWorkKeepsItsInputFull) {
  const auto after = [](int seconds, Micros work, Micros waiting, bool catches_up) {
    Pace pace;
    for (int i = 0; i < seconds; ++i) {
      pace.add_work(work);
      pace.add_waiting(waiting);
      if (catches_up) pace.note_caught_up();
      pace.review(kSecond);
    }
    return std::tuple(name_of(pace.verdict()), pace.needs_help(), pace.has_slack(2));
  };
  EXPECT_EQ(after(1, 900'000, 100'000, false), std::tuple("slow consumer", false, false));
  EXPECT_EQ(after(2, 900'000, 100'000, false), std::tuple("slow consumer", true, false));
  EXPECT_EQ(after(9, 100'000, 900'000, false), std::tuple("slow network", false, false));
  EXPECT_EQ(after(200, 900'000, 0, true), std::tuple("keeping up", false, false));
  EXPECT_EQ(after(200, 10'000, 0, true), std::tuple("keeping up", false, true));
}

}  // namespace
}  // namespace weir::cluster
