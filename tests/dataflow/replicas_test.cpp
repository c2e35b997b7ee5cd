#include <gtest/gtest.h>

#include <future>
#include <random>

#include "dataflow/checkpoint.h"
#include "dataflow/worker_pool.h"
#include "operators/replicas/replicated.h"

namespace weir::dataflow {
namespace {

using operators::kKeyGroups;
using operators::Replicated;
using RowsByRule = std::map<std::string, std::vector<std::string>>;
constexpr std::size_t kWorkers = 4;
constexpr Timestamp kStart = 1'700'000'000 * kSecond;

const std::vector<std::string> kQueries = {
    "SELECT k, window_start, sum(v), median(v) FROM s GROUP BY k, tumble('2s')",
    "SELECT k, window_start, avg(v), last(v) FROM s GROUP BY k, hop('6s', every => '2s')",
    "SELECT k, window_start, window_end, count(*) FROM s GROUP BY k, session('1s')",
    "SELECT k, array_agg(v) FROM s GROUP BY k, hop(rows => 4, every => 2)",
    "SELECT k, max(v), count(*) FROM s GROUP BY k",
    "SELECT k, lag(v) OVER (PARTITION BY k), sum(v) OVER (PARTITION BY k ROWS 2 PRECEDING) FROM s",
    "SELECT k, alarm, event_time, v FROM s ALARM BY k WHEN v > 40 FOR '1s' CLEAR WHEN v < 20",
    "SELECT k, alarm, event_time, v FROM s ALARM BY k WHEN SILENT FOR '2s'",
    R"(SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k MEASURES count(B.v) AS n, A.v AS v
       PATTERN (A B+) WITHIN '3s' DEFINE B AS v > A.v))",
    R"(SELECT a.k, a.v, b.v FROM s a LEFT JOIN t b ON a.k = b.k AND b.event_time BETWEEN a.event_time AND
       a.event_time + INTERVAL 1 SECOND)",
    "SELECT a.k, a.v, b.v FROM s a ASOF JOIN t b ON a.k = b.k AND a.event_time >= b.event_time",
    "SELECT k, window_end, sum(v) - lag(sum(v)) OVER (PARTITION BY k) FROM s GROUP BY k, tumble('1s')",
    R"(SELECT k, count(*) FROM s GROUP BY k, tumble('3s')
       UNION ALL SELECT k, count(*) FROM t GROUP BY k, session('1s'))",
};

std::string rules(std::string_view options) {
  std::string sql =
      "CREATE STREAM s AS SELECT * FROM topic('s/{k}', time => ts, lateness => '300ms');"
      "CREATE STREAM t AS SELECT * FROM topic('t/{k}', time => ts, lateness => '300ms');";
  for (std::size_t i = 0; i < kQueries.size(); ++i)
    sql += fmt::format("CREATE RULE r{} AS {} INTO topic('out') {};", i, kQueries[i], options);
  return sql;
}

// Rules in an engine, with or without workers.
class Bench final : public Outputs {
 public:
  Bench(const std::string& sql, RowsByRule& rows) : rows_(rows) {
    const Script script = *Script::parse(sql, "rules");
    const auto applied = program.apply(*program.edit_for_files({&script, 1}));
    EXPECT_TRUE(applied) << applied.error().message;
  }
  void on_rows(const Flow&, std::span<const Value* const>, std::size_t, Arena&) override {}
  void on_output(const Output& output) override { rows_[output.flow.name()].emplace_back(output.body); }
  void on_rejected(const Flow&, const Rejection&) override {}

  std::vector<Replicated*> replicated() const {
    std::vector<Replicated*> all;
    for (const auto& [key, object] : program.objects()) {
      if (object.flow)
        all.insert(all.end(), object.flow->plan().replicated.begin(), object.flow->plan().replicated.end());
    }
    return all;
  }

  WorkerPool workers{kWorkers, [] {}};
  Program program{*this, {}};

 private:
  RowsByRule& rows_;
};

struct SentMessage {
  std::string topic, payload;
  Timestamp arrival = 0;
};

std::vector<SentMessage> traffic(std::mt19937& random) {
  std::vector<SentMessage> messages;
  for (Timestamp now = kStart; messages.size() < 1200;
       now += static_cast<Micros>(random() % 50) * kMillisecond) {
    const Timestamp time = (now / kMillisecond - static_cast<Micros>(random() % 350)) / 20 * 20;
    messages.push_back({fmt::format("{}/{}", random() % 4 == 0 ? 't' : 's', random() % 30),
                        fmt::format(R"({{"ts":{},"v":{}}})", time, random() % 100), now});
  }
  return messages;
}

RowsByRule run_alone(std::string_view options, const std::vector<SentMessage>& messages) {
  RowsByRule rows;
  Bench bench(rules(options), rows);
  for (const SentMessage& message : messages)
    bench.program.engine().ingest({message.topic, message.payload, message.arrival});
  bench.program.engine().advance(messages.back().arrival + kMinute);
  return rows;
}

void rescale_at_random(Replicated& replicated, std::mt19937& random) {
  const std::size_t replicas = 1 + random() % kWorkers;
  std::array<std::uint16_t, kKeyGroups> owners{};
  for (std::uint16_t& owner : owners) owner = static_cast<std::uint16_t>(random() % replicas);
  replicated.rescale(replicas, owners);
}

void settle(Engine& engine, Timestamp now) {
  do {
    engine.advance(now);
    engine.collect(true);
  } while (engine.next_wake() <= now);
}

// In batches of any size, rescaling all the while.
void run_rescaling(
    Bench& bench, std::span<const SentMessage> messages, std::mt19937& random,
    const std::function<void()>& between = [] {}) {
  Engine& engine = bench.program.engine();
  for (const SentMessage& message : messages) {
    engine.ingest({message.topic, message.payload, message.arrival});
    if (random() % 8 != 0) continue;
    engine.advance(message.arrival);
    if (random() % 3 == 0) engine.collect(false);
    for (Replicated* each : bench.replicated()) {
      if (random() % 2 == 0) rescale_at_random(*each, random);
    }
    between();
  }
  engine.advance(messages.back().arrival);
}

RowsByRule sorted(RowsByRule rows) {
  for (auto& [rule, each] : rows) std::sort(each.begin(), each.end());
  return rows;
}

// The order in which a union's branches take turns depends on the batches.
RowsByRule comparable(RowsByRule rows) {
  std::vector<std::string>& united = rows[fmt::format("r{}", kQueries.size() - 1)];
  std::sort(united.begin(), united.end());
  return rows;
}

constexpr std::string_view kElastic = "WITH (latency => '10ms')";

TEST(Replicas, RescalingUnderLoadGivesTheRowsOfOneReplica) {
  for (const unsigned seed : {1U, 2U}) {
    std::mt19937 random(seed);
    const std::vector<SentMessage> messages = traffic(random);
    const RowsByRule expected = run_alone(kElastic, messages);
    ASSERT_EQ(expected.size(), kQueries.size());
    ASSERT_EQ(sorted(expected), sorted(run_alone("", messages)));

    RowsByRule rows;
    Bench bench(rules(kElastic), rows);
    bench.program.engine().use_workers(bench.workers);
    run_rescaling(bench, messages, random);
    settle(bench.program.engine(), messages.back().arrival + kMinute);
    EXPECT_EQ(comparable(rows), comparable(expected)) << "seed " << seed;
  }
}

TEST(Replicas, ACheckpointTakenWhileGroupsMoveRestoresTheStateOfItsMoment) {
  std::mt19937 random(3);
  const std::vector<SentMessage> messages = traffic(random);
  const std::span<const SentMessage> before = std::span(messages).first(500),
                                     after = std::span(messages).subspan(500);
  RowsByRule rows;
  Bench crashed(rules(kElastic), rows);
  crashed.program.engine().use_workers(crashed.workers);
  run_rescaling(crashed, before, random);
  crashed.program.engine().collect(true);
  RowsByRule restored_rows = rows;
  Checkpoint checkpoint(crashed.program);
  std::vector<std::string> parts;
  bool done = false;
  run_rescaling(crashed, after, random, [&] { done = done || checkpoint.step(5, parts); });
  crashed.program.engine().collect(true);
  while (!done) done = checkpoint.step(5, parts);

  Bench restored("", restored_rows);
  ASSERT_TRUE(restore(restored.program, parts));
  restored.program.engine().use_workers(restored.workers);
  run_rescaling(restored, after, random);
  settle(restored.program.engine(), messages.back().arrival + kMinute);
  EXPECT_EQ(comparable(restored_rows), comparable(run_alone(kElastic, messages)));
}

TEST(Replicas, AMovingGroupKeepsItsOrderWithoutBlockingItsNewOwner) {
  RowsByRule rows;
  Bench bench(
      "CREATE RULE r AS SELECT k, count(*) AS n FROM topic('{k}') GROUP BY k INTO topic('out/x') WITH "
      "(latency => '1ms')",
      rows);
  Engine& engine = bench.program.engine();
  engine.use_workers(bench.workers);
  Replicated& replicated = *bench.replicated().front();
  const auto send = [&](std::string_view key) {
    engine.ingest({key, "{}", kStart});
    engine.advance(kStart);
  };
  std::promise<void> unblock;
  bench.workers.post(0, [blocked = unblock.get_future().share()](operators::Turn&) { blocked.wait(); });
  send("moves");
  std::array<std::uint16_t, kKeyGroups> owners{};
  owners.fill(1);
  replicated.rescale(2, owners);
  send("moves");
  send("other");

  // The new owner gets through all that it has been given, though the old one is stuck.
  std::promise<void> reached;
  bench.workers.post(1, [&](operators::Turn&) { reached.set_value(); });
  reached.get_future().wait();
  engine.collect(false);
  EXPECT_TRUE(rows.empty());
  unblock.set_value();
  engine.collect(true);
  EXPECT_EQ(rows["r"], (std::vector<std::string>{R"({"k":"moves","n":1})", R"({"k":"moves","n":2})",
                                                 R"({"k":"other","n":1})"}));
}

}  // namespace
}  // namespace weir::dataflow
