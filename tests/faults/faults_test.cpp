// WEIR_FAULT_SEED is the first seed, and WEIR_FAULT_SEEDS how many to run.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cstdlib>

#include "faults/story.h"

namespace weir::faults {
namespace {

unsigned from_environment(const char* name, unsigned otherwise) {
  const char* text = std::getenv(name);
  return text ? static_cast<unsigned>(std::stoul(text)) : otherwise;
}

TEST(WholeNode, KeepsItsPromisesThroughEveryFault) {
  const unsigned first = from_environment("WEIR_FAULT_SEED", 0),
                 seeds = from_environment("WEIR_FAULT_SEEDS", 12);
  std::map<std::string, int> events;
  for (unsigned seed = first; seed < first + seeds; ++seed) {
    fmt::print(stderr, "WEIR_FAULT_SEED={}\n", seed);  // In case it aborts.
    const Ending ending = run_story(seed);
    EXPECT_THAT(ending.violations, testing::IsEmpty()) << "WEIR_FAULT_SEEDS=1 WEIR_FAULT_SEED=" << seed;
    for (const auto& [event, count] : ending.events) events[event] += count;
    events["message heard"] += static_cast<int>(ending.heard.size());
  }
  for (const auto& [event, count] : events) {
    fmt::print("{:>10} {}\n", count, event);
    EXPECT_TRUE(count > 0 || seeds < 10) << event;
  }
}

TEST(WholeNode, ASeedTellsTheSameStoryEachTime) {
  for (const unsigned seed : {2, 3}) EXPECT_EQ(run_story(seed).heard, run_story(seed).heard);
}

auto shows_wrong_messages() { return testing::Contains(testing::HasSubstr("and should be")); }

TEST(WholeNode, IsCaughtWithoutItsSyncs) {
  for (const unsigned seed : {0, 1})
    EXPECT_THAT(run_story(seed, Planted::kNoSync).violations, shows_wrong_messages());
}

TEST(WholeNode, IsCaughtDroppingACheckpoint) {
  for (const unsigned seed : {0, 1})
    EXPECT_THAT(run_story(seed, Planted::kDroppedCheckpoint).violations, shows_wrong_messages());
}

}  // namespace
}  // namespace weir::faults
