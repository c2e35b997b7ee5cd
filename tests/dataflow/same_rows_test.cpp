// A rule's rows depend on its messages alone: not on how they are batched, nor on checkpoints and restores.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "dataflow/checkpoint.h"
#include "dataflow/program.h"

namespace weir::dataflow {
namespace {

// Between them they hold every operator that has state.
constexpr const char* kRules = R"sql(
CREATE STREAM a AS SELECT * FROM topic('a/{k}', time => t, lateness => '4s');
CREATE STREAM b AS SELECT * FROM topic('b/{k}', time => t, lateness => '2s');
CREATE STREAM untimed AS SELECT * FROM topic('a/{k}');
CREATE TABLE settings AS SELECT k, v AS most FROM topic('set/{k}') KEY k;

CREATE RULE tumbling AS SELECT k, window_start, count(*), sum(v), max(s), first(n), stddev(v), arg_max(n, v)
  FROM a GROUP BY k, tumble('10s') INTO topic('chain/{k}');
CREATE RULE hopping AS SELECT k, window_end, avg(v), min(v), last(s), regr_slope(v, n), bool_or(v > 5)
  FROM a GROUP BY k, hop('30s', every => '4s') INTO topic('out');
CREATE RULE kept AS SELECT k, median(v), count(DISTINCT s), array_agg(n), time_weighted_avg(v), mode(s),
  string_agg(s, ',') FROM a GROUP BY k, hop('20s', every => '10s') INTO topic('out');
CREATE RULE sessions AS SELECT k, window_start, count(*) FROM a GROUP BY k, session('6s') INTO topic('out');
CREATE RULE counted AS SELECT k, sum(v) FROM a GROUP BY k, hop(rows => 6, every => 4) INTO topic('out');
CREATE RULE totals AS SELECT k, count(*), max(v) FROM untimed GROUP BY k INTO topic('out');
CREATE RULE forgetful AS SELECT k, count(*) FROM untimed GROUP BY k INTO topic('out') WITH (max_keys => 3);
CREATE RULE once AS SELECT DISTINCT k, v FROM untimed INTO topic('out');
CREATE RULE history AS SELECT n, lag(s, 3) OVER w, latest(v) OVER w, changed(s) OVER w, row_number() OVER w,
  deadband(v, 2, heartbeat => '9s') OVER w, counter_delta(v) OVER w, sum(v) OVER w,
  max(v) OVER (PARTITION BY k ROWS 4 PRECEDING), median(v) OVER (PARTITION BY s RANGE '9s' PRECEDING),
  quantile(v, 0.3) OVER (ROWS 30 PRECEDING), count(DISTINCT n % 70) OVER (RANGE '50s' PRECEDING), median(n * v) OVER ()
  FROM a WINDOW w AS (PARTITION BY k) INTO topic('out');
CREATE RULE held AS SELECT k, alarm, event_time, n FROM a
  ALARM BY k WHEN v > 3 FOR '3s' CLEAR WHEN v < 3 FOR '2s' INTO topic('out');
CREATE RULE silent AS SELECT k, alarm, event_time, n FROM a ALARM BY k WHEN SILENT FOR '8s' INTO topic('out');
CREATE RULE expected AS SELECT k, alarm, event_time FROM b
  ALARM BY k WHEN SILENT FOR '20s' EXPECT settings INTO topic('out');
CREATE RULE rising AS SELECT * FROM a MATCH_RECOGNIZE (PARTITION BY k MEASURES S.n AS start, sum(U.v) AS total,
  match_number() AS number PATTERN (S U+) DEFINE U AS v > PREV(v)) INTO topic('out');
CREATE RULE bounded AS SELECT n, part FROM a MATCH_RECOGNIZE (PARTITION BY k MEASURES classifier() AS part
  ALL ROWS PER MATCH AFTER MATCH SKIP TO NEXT ROW PATTERN (L X* H) WITHIN '15s'
  DEFINE L AS v < 3, H AS v > L.v + 3) INTO topic('out');
CREATE RULE looked_up AS SELECT n, most FROM untimed LEFT JOIN settings USING (k) INTO topic('out');
CREATE RULE paired AS SELECT a.n, b.n, event_time FROM a LEFT JOIN b
  ON a.k = b.k AND b.event_time BETWEEN a.event_time - '2s' AND a.event_time + '6s' INTO topic('out');
CREATE RULE recent AS SELECT a.n, b.s FROM a ASOF JOIN b
  ON a.k = b.k AND a.event_time >= b.event_time INTO topic('out');
CREATE RULE merged AS SELECT n, lag(n) OVER (PARTITION BY k)
  FROM (SELECT * FROM a UNION ALL SELECT * FROM b) INTO topic('out');
)sql";

// Apart, since the engine takes messages one at a time once a rule feeds another.
constexpr const char* kChainedRule = R"sql(
CREATE RULE chained AS SELECT window_start, count(*) FROM topic('chain/+') GROUP BY tumble('7s') INTO topic('out');
)sql";

constexpr std::size_t kMessages = 300;

struct Message {
  std::string topic, payload;
  Timestamp arrival = 0;
};

std::vector<Message> random_messages(std::mt19937& random) {
  const auto below = [&](unsigned limit) { return static_cast<int>(random() % limit); };
  std::vector<Message> messages;
  int second = 1000;
  for (std::size_t n = 0; n < kMessages; ++n) {
    second += below(30) == 0 ? 25 : below(2);
    const int kind = below(20), key = below(5), delay = below(3) == 0 ? below(7) : 0, value = below(9);
    messages.push_back({std::string(kind == 0  ? "set/"
                                    : kind < 7 ? "b/"
                                               : "a/") +
                            std::to_string(key),
                        "{\"t\":" + std::to_string(second - delay) + ",\"n\":" + std::to_string(n) +
                            ",\"v\":" + (value == 8 ? "null" : std::to_string(value)) + ",\"s\":\"" +
                            std::string(1 + below(3) * 20, 'x') + "\"}",
                        second * kSecond});
  }
  return messages;
}

// By rule.
using Rows = std::map<std::string, std::vector<std::string>>;

class Runner final : public Outputs {
 public:
  void create(const std::string& sql) {
    const Result<Script> script = Script::parse(sql, "rules");
    ASSERT_TRUE(script) << script.error().message;
    const auto applied = program.apply(*program.edit_for_files({&*script, 1}));
    ASSERT_TRUE(applied) << applied.error().message;
  }

  void feed(std::span<const Message> batch) {
    for (const Message& each : batch) program.engine().ingest({each.topic, each.payload, each.arrival});
    if (!batch.empty()) program.engine().advance(batch.back().arrival);
  }

  const Rows& finish() {
    program.engine().finish(kLongAgo);
    // Each source reports its own as it reads, so only the set is fixed.
    std::sort(rows["rejected"].begin(), rows["rejected"].end());
    return rows;
  }

  void on_rows(const Flow&, std::span<const Value* const>, std::size_t, Arena&) override { FAIL(); }
  void on_output(const Output& output) override { rows[output.flow.name()].emplace_back(output.body); }
  void on_rejected(const Flow& flow, const Rejection& rejection) override {
    rows["rejected"].push_back(flow.name() + rejection.text);
  }

  Rows rows;
  Program program{*this, {}};
};

class SameRows : public testing::TestWithParam<unsigned> {
 protected:
  void SetUp() override {
    Runner runner;
    ASSERT_NO_FATAL_FAILURE(runner.create(sql_));
    for (const Message& message : messages_) runner.feed({&message, 1});
    expected_ = runner.finish();
    for (const auto& [key, object] : runner.program.objects()) {
      if (object.kind == sql::ObjectKind::Rule) {
        ASSERT_FALSE(expected_[object.name].empty()) << key;
      }
    }
  }

  void expect_same(Rows found) {
    for (const auto& [rule, rows] : expected_) EXPECT_EQ(found[rule], rows) << rule;
  }

  // Takes up to `most` messages off the front.
  std::span<const Message> take(std::span<const Message>& rest, std::size_t most) {
    const std::span<const Message> batch =
        rest.first(std::min<std::size_t>(rest.size(), 1 + random_() % most));
    rest = rest.subspan(batch.size());
    return batch;
  }

  std::mt19937 random_{GetParam()};
  const std::string sql_ = std::string(kRules) + (GetParam() % 4 == 0 ? kChainedRule : "");
  const std::vector<Message> messages_ = random_messages(random_);
  Rows expected_;
};

TEST_P(SameRows, AtAnyBatchSize) {
  for (const std::size_t most : {3, 20, 1000}) {
    Runner runner;
    runner.create(sql_);
    for (std::span<const Message> rest = messages_; !rest.empty();) runner.feed(take(rest, most));
    expect_same(runner.finish());
  }
}

TEST_P(SameRows, WhenTimePassesBetweenMessages) {
  Runner runner;
  runner.create(sql_);
  Engine& engine = runner.program.engine();
  for (const Message& message : messages_) {
    while (engine.now() != kLongAgo && engine.now() + kSecond < message.arrival)
      engine.advance(engine.now() + 700 * kMillisecond);
    runner.feed({&message, 1});
  }
  expect_same(runner.finish());
}

TEST_P(SameRows, AfterARestoreFromAnyPoint) {
  for (std::size_t point = GetParam() % 25; point <= kMessages && !HasFailure(); point += 25) {
    SCOPED_TRACE(point);
    Runner first, second;
    first.create(sql_);
    const std::span<const Message> after = std::span(messages_).subspan(point);
    first.feed(std::span(messages_).first(point));
    second.rows = first.rows;

    // Messages go on changing the state while it is written, a few keys at a time.
    std::span<const Message> rest = after;
    std::vector<std::string> parts;
    for (Checkpoint checkpoint(first.program); !checkpoint.step(1 + random_() % 4, parts);)
      first.feed(take(rest, 3));
    first.feed(rest);
    expect_same(first.finish());

    const Result<void> restored = restore(second.program, parts);
    ASSERT_TRUE(restored) << restored.error().message;
    second.feed(after);
    expect_same(second.finish());
  }
}

TEST_P(SameRows, WhenRulesAreReplacedByThemselves) {
  Runner runner;
  runner.create(sql_);
  const Script script = *Script::parse(sql_, "rules");
  Edit edit;
  for (const sql::Statement& statement : script.statements)
    edit.puts.push_back({&script, &statement, "rules"});
  for (std::span<const Message> rest = messages_; !rest.empty();) {
    runner.feed(take(rest, 100));
    const auto changes = runner.program.apply(edit);
    ASSERT_TRUE(changes) << changes.error().message;
    for (const Change& change : *changes) EXPECT_NE(change.kept_state, false) << change.name;
  }
  expect_same(runner.finish());
}

INSTANTIATE_TEST_SUITE_P(Seeds, SameRows, testing::Range(0U, 25U));

}  // namespace
}  // namespace weir::dataflow
