#include <gtest/gtest.h>

#include "dataflow/program.h"

namespace weir::dataflow {
namespace {

struct Bodies final : Outputs {
  void on_rows(const Flow&, std::span<const Value* const>, std::size_t, Arena&) override {}
  void on_output(const Output& output) override { all.emplace_back(output.body); }
  void on_rejected(const Flow&, const Rejection& rejection) override { all.push_back(rejection.detail); }
  std::vector<std::string> all;
};

class Timers : public testing::Test {
 protected:
  bool create(const std::string& sql) {
    const Script script = *Script::parse(sql, "rules");
    return program.apply(*program.edit_for_files({&script, 1})).has_value();
  }

  Bodies bodies;
  Program program{bodies, {}};
  Engine& engine = program.engine();
};
using ClockStep = Timers;
using Links = Timers;

TEST_F(ClockStep, TimersRunAgainOnceAClockThatWasAheadIsPutBack) {
  constexpr Timestamp kNow = 1'700'000'000 * kSecond;
  ASSERT_TRUE(
      create("CREATE RULE r AS SELECT alarm, event_time FROM topic('in') ALARM WHEN SILENT FOR '1s' INTO "
             "topic('out')"));
  engine.resume(kNow + 365 * kDay);
  engine.rewind(kNow);
  engine.ingest({"in", "{}", kNow});
  engine.advance(kNow + 2 * kSecond);
  EXPECT_EQ(bodies.all,
            std::vector<std::string>{R"({"alarm":"raised","event_time":"2023-11-14T22:13:21Z"})"});
}

TEST_F(ClockStep, AJoinPairsNewRowsThoughItHoldsSomeFromTheFuture) {
  constexpr Timestamp kPresent = 1'700'000'000 * kSecond;
  ASSERT_TRUE(
      create("CREATE RULE r AS SELECT a.value AS x, b.value AS y FROM topic('a') a JOIN topic('b') b "
             "ON b.event_time BETWEEN a.event_time AND a.event_time + '5s' INTO topic('out')"));
  engine.ingest({"a", "1", kPresent + kHour});
  engine.advance(kPresent + kHour + kSecond);
  engine.rewind(kPresent);
  engine.ingest({"a", "2", kPresent});
  engine.ingest({"b", "3", kPresent + kSecond});
  engine.advance(kPresent + 2 * kSecond);
  EXPECT_EQ(bodies.all, std::vector<std::string>{R"({"x":2,"y":3})"});
}

// Each rule has had one message, and then only the link's other traffic moves time.
TEST_F(Links, WindowsCloseAsTheFrontierPassesThemOrOnceTheLinkHasBeenSilentForMaxWait) {
  constexpr Timestamp kThen = 1'700'000'000 * kSecond;
  constexpr int kRules = 20;
  std::string sql;
  for (int i = 0; i < kRules; ++i) {
    sql += fmt::format(
        "CREATE RULE r{0} AS SELECT count(*) AS n FROM topic('in/{0}', time => t, lateness => '0s') GROUP BY "
        "tumble('{1}s') INTO topic('out');",
        i, i + 1);
  }
  ASSERT_TRUE(create(sql));
  engine.set_max_wait(kMinute);
  Timestamp now = kThen + kHour;
  const auto forward = [&](const std::string& topic, Timestamp first_arrival) {
    const std::string payload = fmt::format(R"({{"t":{}}})", first_arrival / kSecond);
    engine.ingest(
        {.topic = topic, .payload = payload, .arrival = now, .link = "edge", .first_arrival = first_arrival});
    engine.advance(now);
  };
  std::vector<Timestamp> ends;
  for (int i = 0; i < kRules; ++i) {
    forward(fmt::format("in/{}", i), kThen);
    const Micros size = (i + 1) * kSecond;
    ends.push_back(kThen / size * size + size);
  }
  for (Timestamp frontier = kThen; frontier < kThen + 8 * kSecond; frontier += kSecond / 2) {
    engine.advance(now += 45 * kSecond);
    forward("other", frontier);
    ASSERT_EQ(std::ssize(bodies.all),
              std::ranges::count_if(ends, [&](Timestamp end) { return end <= frontier; }));
  }
  engine.advance(now + kMinute - 1);
  EXPECT_LT(std::ssize(bodies.all), kRules);
  engine.advance(now + kMinute);
  EXPECT_EQ(std::ssize(bodies.all), kRules);
}

TEST_F(Links, AWindowThatALinkFreesReachesAChainedRuleBeforeTheBatchsNextMessage) {
  constexpr Timestamp kOpened = 1'700'000'000 * kSecond, kLater = kOpened + kMinute;
  ASSERT_TRUE(
      create("CREATE RULE a AS SELECT count(*) AS n FROM topic('in') GROUP BY tumble('1s') INTO topic('mid');"
             "CREATE RULE b AS SELECT n * 10 AS tens FROM topic('mid') INTO topic('out')"));
  engine.ingest(
      {.topic = "in", .payload = "{}", .arrival = kOpened, .link = "edge", .first_arrival = kOpened});
  engine.advance(kLater);
  engine.ingest({.topic = "other", .arrival = kLater, .link = "edge", .first_arrival = kLater});
  engine.ingest({"mid", R"({"n":7})", kLater});
  engine.advance(kLater);
  EXPECT_EQ(bodies.all, (std::vector<std::string>{R"({"n":1})", R"({"tens":10})", R"({"tens":70})"}));
}

}  // namespace
}  // namespace weir::dataflow
