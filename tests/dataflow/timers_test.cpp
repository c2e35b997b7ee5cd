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

TEST(ClockStep, TimersRunAgainOnceAClockThatWasAheadIsPutBack) {
  constexpr Timestamp kNow = 1'700'000'000 * kSecond;
  Bodies bodies;
  Program program(bodies, {});
  const Script script = *Script::parse(
      "CREATE RULE r AS SELECT alarm, event_time FROM topic('in') ALARM WHEN SILENT FOR '1s' INTO "
      "topic('out')",
      "rules");
  ASSERT_TRUE(program.apply(*program.edit_for_files({&script, 1})));
  Engine& engine = program.engine();
  engine.resume(kNow + 365 * kDay);
  engine.rewind(kNow);
  engine.ingest({"in", "{}", kNow});
  engine.advance(kNow + 2 * kSecond);
  EXPECT_EQ(bodies.all,
            std::vector<std::string>{R"({"alarm":"raised","event_time":"2023-11-14T22:13:21Z"})"});
}

}  // namespace
}  // namespace weir::dataflow
