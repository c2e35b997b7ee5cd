#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "schedule/cost_estimate.h"
#include "schedule/pacer.h"
#include "schedule/simulation.h"

namespace weir::schedule {
namespace {

constexpr Nanos kMilli = 1'000'000;

TEST(Timeline, AgreesWithAScanOfASortedList) {
  std::mt19937 random(1);
  const auto below = [&](unsigned limit) { return static_cast<Nanos>(random() % limit); };
  Timeline timeline;
  std::map<Timeline::Place, Task> model;
  for (std::uint64_t step = 1; step < 3000; ++step) {
    const Task task{step, 0, 1 + below(100), below(10'000)};
    const Timeline::Place place{task.deadline, step};
    Nanos before = 0, after = 0, latest = kNever / 2;
    for (const auto& [at, each] : model) {
      (at < place ? before : after) += each.cost;
      if (at > place) latest = std::min(latest, each.deadline - after);
    }
    ASSERT_EQ(timeline.gap_at(place).work_before, before);
    ASSERT_EQ(std::min(timeline.gap_at(place).latest_start, kNever / 2), latest);
    timeline.insert(place, task);
    model[place] = task;
    if (below(3) == 0) {
      ASSERT_EQ(timeline.pop().job, model.extract(model.begin()).mapped().job);
    }
  }
}

TEST(Scheduler, AnUrgentJobInterruptsALongOne) {
  Scheduler scheduler;
  ASSERT_EQ(scheduler.submit({1, 1, 50 * kSlice, 100 * kMilli}, true, 0), 50U);
  EXPECT_EQ(scheduler.next(0, 0)->job, 1U);
  ASSERT_EQ(scheduler.submit({2, 2, kSlice, kMilli}, true, 0), 1U);
  EXPECT_EQ(scheduler.next(0, kSlice)->job, 2U);
  EXPECT_EQ(scheduler.next(0, 2 * kSlice)->job, 1U);
}

TEST(Scheduler, RefusesAJobWholeAndOnlyIfItMay) {
  Scheduler scheduler(2);
  const std::size_t first = scheduler.submit({1, 1, 10 * kMilli, 10 * kMilli}, true, 0);
  EXPECT_EQ(scheduler.submit({2, 1, 10 * kMilli, 10 * kMilli}, true, 0), 0U);
  EXPECT_EQ(scheduler.submit({3, 1, 10 * kMilli, 10 * kMilli}, false, 0), first);
  std::map<std::uint64_t, std::size_t> ran;
  while (const auto task = scheduler.next(0, 0)) ++ran[task->job];
  EXPECT_EQ(ran, (decltype(ran){{1, first}, {3, first}}));
}

TEST(Scheduler, DoesNotLetAJobAheadThatWouldMakeAnotherLate) {
  Scheduler scheduler;
  ASSERT_GT(scheduler.submit({1, 1, 6 * kMilli, 10 * kMilli}, true, 0), 0U);
  ASSERT_GT(scheduler.submit({2, 2, 1 * kMilli, 9 * kMilli}, true, 0), 0U);
  EXPECT_EQ(scheduler.submit({3, 2, 4 * kMilli, 9 * kMilli}, true, 0), 0U);
  EXPECT_GT(scheduler.submit({4, 2, 2 * kMilli, 9 * kMilli}, true, 0), 0U);
}

TEST(Scheduler, SmartDispatchFindsTheCoreWithRoom) {
  for (const bool smart : {false, true}) {
    Scheduler scheduler(2, {true, smart});
    for (std::uint64_t job = 0; job < 6; ++job)
      ASSERT_EQ(scheduler.submit({job, 1, job % 2 == 0 ? kSlice : 1, kMilli}, true, 0), 1U);
    EXPECT_EQ(scheduler.submit({6, 1, kSlice, kMilli}, true, 0), smart ? 1U : 0U);
  }
}

TEST(Scheduler, WorkWithNoDeadlineGetsItsShareOfAnOverloadedCore) {
  Scheduler scheduler;
  scheduler.submit({0, 0, 1000 * kSlice, kNever}, true, 0);
  int spare = 0;
  for (Nanos now = 0; now < 1600 * kSlice; now += kSlice) {
    scheduler.submit({1, 1, 2 * kSlice, now + 10 * kMilli}, true, now);
    spare += scheduler.next(0, now)->job == 0 ? 1 : 0;
  }
  EXPECT_NEAR(spare, 100, 3);
}

TEST(CostEstimate, FollowsAChangeButNotOneStall) {
  CostEstimate estimate;
  for (int i = 0; i < 50; ++i) estimate.learn(kMilli);
  estimate.learn(1000 * kMilli);
  EXPECT_LT(estimate.value(), 2 * kMilli);
  for (int i = 0; i < 80; ++i) estimate.learn(10 * kMilli);
  EXPECT_NEAR(estimate.value(), 10 * kMilli, kMilli / 2.0);
}

// A link that takes 1 ms over each message of 1,000 bytes, so that its queue shows in the round trip.
TEST(Pacer, FillsALinkOfAnyLengthAndKeepsItsQueueShort) {
  for (const Micros round_trip : {Micros{0}, 60 * kMillisecond}) {
    Pacer pacer;
    std::deque<std::pair<Instant, std::uint16_t>> acks;
    std::uint16_t sent = 0;
    Instant link_free = 0;
    for (Instant now = 0; now < 20 * kSecond; now += 100) {
      for (; !acks.empty() && acks.front().first <= now; acks.pop_front())
        pacer.on_acknowledged(acks.front().second, 20 * kMillisecond, now);
      while (acks.size() * 1000 < pacer.window()) {
        link_free = std::max(link_free, now) + kMillisecond;
        acks.emplace_back(link_free + round_trip, ++sent);
        pacer.on_sent(sent, acks.size() * 1000, now);
      }
    }
    EXPECT_GT(sent, 19'000);
    EXPECT_LT(link_free - 20 * kSecond, 40 * kMillisecond);
  }
}

// With one first-come core the queue is M/G/1, where a job finds the core busy as often as it is loaded.
TEST(Simulation, AgreesWithQueueingTheory) {
  const Outcome outcome = simulate({{{3000, 100'000, 120'000}}, 1, {false, false}, 50'000}).front();
  EXPECT_EQ(outcome.refused, 0U);
  EXPECT_LT(outcome.failure_rate(), 0.3);
  EXPECT_GT(outcome.failure_rate(), 0.2);
}

TEST(Simulation, UrgentMessagesSurviveAnOverloadOfBulk) {
  Experiment experiment{{{1000, 100'000, 5 * kMilli}, {200, 20 * kMilli, 1000 * kMilli}}, 2, {}, 5000};
  const std::vector<Outcome> scheduled = simulate(experiment);
  EXPECT_LT(scheduled[0].failure_rate(), 0.01);
  EXPECT_GT(scheduled[1].refused, 0U);
  EXPECT_EQ(scheduled[1].late, 0U);
  experiment.policy = {false, false};
  EXPECT_GT(simulate(experiment)[0].failure_rate(), 0.9);
}

}  // namespace
}  // namespace weir::schedule
