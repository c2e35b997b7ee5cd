#include "elastic/controller.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <random>

namespace weir::elastic {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// An operator whose replicas are M/M/1 queues, by the textbook's formula.
class Plant {
 public:
  explicit Plant(Settings settings = {.target = 0.004, .max_replicas = 12})
      : controller_(std::move(settings)) {}

  void run(int steps, double rate, double step = 1) {
    for (int i = 0; i < steps; ++i) {
      controller_.observe(measure(rate, step));
      last = controller_.decide(allowed);
      for (const Move& move : last.moves) owners_[move.group] = move.to;
      changes += last.replicas != replicas || !last.moves.empty() ? 1 : 0;
      replicas = last.replicas;
      ASSERT_LT(std::ranges::max(owners_), replicas);
    }
  }

  double service = 0.001, hot_share = 0, extra_latency = 0;
  int allowed = 12, replicas = 1, changes = 0;
  Decision last;

 private:
  Measurement measure(double rate, double step) {
    rate *= std::uniform_real_distribution(0.98, 1.02)(random_);
    Measurement measurement{.step = step, .arrivals = rate, .latency = extra_latency, .replicas = replicas};
    std::vector<double> loads(replicas);
    for (std::size_t group = 0; group < owners_.size(); ++group) {
      const double rows = rate * ((1 - hot_share) / 256 + (group == 7 ? hot_share : 0));
      measurement.groups.push_back({rows, rows * service, owners_[group]});
      loads[owners_[group]] += rows;
    }
    for (const double load : loads)
      if (load > 0) measurement.latency += load / rate * service / std::max(0.001, 1 - load * service);
    return measurement;
  }

  Controller controller_;
  std::vector<int> owners_ = std::vector<int>(256);
  std::mt19937 random_{1};
};

TEST(Controller, FindsTheReplicasAndGivesThemBack) {
  Plant plant;
  plant.run(1, 4000);
  EXPECT_THAT(plant.last.reason, HasSubstr("raises"));
  plant.run(60, 4000);  // A replica meets four service times up to 750 rows a second.
  EXPECT_THAT(plant.replicas, testing::AnyOf(6, 7));
  EXPECT_EQ(plant.last.cause, Cause::kNone);
  EXPECT_NEAR(plant.last.predicted_latency, 0.001 / (1 - 4.0 / plant.replicas), 0.0004);
  plant.run(60, 0);
  EXPECT_EQ(plant.replicas, 1);
  EXPECT_LT(plant.changes, 7);  // One replica at a time would take ten or more.
}

TEST(Controller, NamesWhatMakesATargetImpossibleAndHoldsStill) {
  const auto settle = [](Plant& plant, double rate) {
    plant.run(40, rate);
    plant.changes = 0;
    plant.run(100, rate);
    EXPECT_EQ(plant.changes, 0) << plant.last.explanation;
    return plant.last.cause;
  };
  Plant hot, few, slow, delayed;
  hot.hot_share = 0.5;
  EXPECT_EQ(settle(hot, 3000), Cause::kHotKey);
  EXPECT_THAT(hot.replicas, testing::AllOf(testing::Ge(3), testing::Le(5)));  // Enough for the other keys.
  few.allowed = 3;
  EXPECT_EQ(settle(few, 5000), Cause::kTooFewCores);
  EXPECT_EQ(few.replicas, 3);
  slow.service = 0.005;
  EXPECT_EQ(settle(slow, 100), Cause::kServiceTime);
  delayed.service = 1e-6;
  delayed.extra_latency = 0.01;
  EXPECT_EQ(settle(delayed, 1000), Cause::kElsewhere);
  EXPECT_EQ(delayed.replicas, 1);

  few.run(20, 500);
  EXPECT_EQ(few.last.cause, Cause::kNone);
}

TEST(Controller, SoonForgetsABurst) {
  Plant plant;
  plant.run(100, 100);
  plant.run(1, 28'700);
  EXPECT_EQ(plant.replicas, 12);
  plant.run(15, 100);
  EXPECT_EQ(plant.replicas, 1);
  EXPECT_LE(plant.changes, 3);
}

TEST(Controller, IgnoresAStepOfTheClock) {
  Plant plant;
  plant.run(60, 3000);
  plant.changes = 0;
  for (const double step : {3600.0, -3600.0, 0.0, 1e-6}) {
    plant.run(1, 3000, step);
    plant.run(3, 3000);
  }
  EXPECT_EQ(plant.changes, 0);
  EXPECT_NEAR(plant.last.forecast, 3000, 100);
}

TEST(Controller, RebalancesWhenAKeyWarmsUp) {
  Plant plant;
  plant.run(60, 3300);
  plant.hot_share = 0.12;
  plant.run(40, 3300);
  EXPECT_LT(plant.last.predicted_latency, 0.004);
}

TEST(Forecaster, ChoosesTheMethodThatSuitsTheSeries) {
  const auto cycle = [](int step) { return 1000 + 600 * std::sin(step * 2 * std::numbers::pi / 24); };
  Forecaster cyclic(20), rising(20), drifting(20);
  std::mt19937 random(3);
  double walk = 10'000;
  for (int step = 0; step < 300; ++step) {
    cyclic.observe(cycle(step));
    rising.observe(1000 + 50.0 * step);
    drifting.observe(walk += std::uniform_real_distribution(-300.0, 300.0)(random));
  }
  EXPECT_EQ(cyclic.forecast().method, "Holt-Winters");
  EXPECT_NEAR(std::pow(cyclic.forecast().roots[17], 2), cycle(317), 20);
  EXPECT_EQ(rising.forecast().method, "Holt");
  EXPECT_NEAR(rising.forecast().rate(), 16'000, 15);
  EXPECT_EQ(drifting.forecast().method, "last rate");
}

// Tries every choice after every path of the load.
double cheapest(const Menu& menu, const Forecast& forecast, std::size_t step, int rung, Choice from,
                Choice* first) {
  if (step == forecast.roots.size()) return 0;
  double least = INFINITY;
  for (const Choice choice : {Choice{1, 0}, {1, 1}, {2, 0}, {2, 1}}) {
    const Offer& offer = menu.offer(choice);
    double cost = choice == from                     ? 0
                  : choice.replicas != from.replicas ? menu.replica_switch
                                                     : menu.level_switch;
    const double root = forecast.roots[step] + rung * kRungInWanders * forecast.wander;
    cost += offer.price + 2 * risk(root, std::sqrt(offer.capacity), forecast.margin);
    for (const int move : {-1, 0, 1})
      cost += cheapest(menu, forecast, step + 1, rung + move, choice, nullptr) / (move == 0 ? 2 : 4);
    if (cost < least && first) *first = choice;
    least = std::min(least, cost);
  }
  return least;
}

TEST(Planner, AgreesWithAnExhaustiveSearch) {
  std::mt19937 random(5);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  for (int trial = 0; trial < 100; ++trial) {
    const Menu menu{
        2, {{1, 100, 100}, {2.1, 170, 170}, {2.3, 200, 200}, {4.4, 340, 340}}, between(1, 6), between(0, 1)};
    Forecast forecast{
        {between(7, 16), between(7, 16), between(7, 16), between(7, 16)}, between(1, 3), between(0, 1)};
    const Choice current{1 + trial % 2, trial / 2 % 2};
    Choice expected;
    cheapest(menu, forecast, 0, 0, current, &expected);
    EXPECT_EQ(plan(menu, forecast, current, 2), expected) << trial;
  }
}

TEST(Balance, MovesOnlyWhatItMust) {
  std::vector<GroupLoad> groups;
  for (int group = 0; group < 240; ++group) groups.push_back({1000, 1, group % 4});
  GroupCosts costs;
  costs.observe(groups);
  EXPECT_THAT(costs.balance(4), testing::IsEmpty());
  EXPECT_THAT(costs.balance(5),
              testing::AllOf(testing::SizeIs(48), testing::Each(testing::Field(&Move::to, 4))));
  EXPECT_THAT(costs.balance(3), testing::SizeIs(60));
  EXPECT_NEAR(costs.hottest_share(costs.balance(3)), 1.0 / 3, 1e-9);
}

TEST(Balance, GoesByCostAndNotByRows) {
  GroupCosts costs;
  costs.observe(std::vector<GroupLoad>{{9000, 1}, {9000, 1}, {10, 3}, {9000, 1}});
  EXPECT_THAT(costs.balance(2), ElementsAre(Move{2, 1}));
  EXPECT_NEAR(costs.least_hottest_share(4), 0.5, 0.001);
}

TEST(Budget, IsSharedFairlyAndLightOperatorsShareACore) {
  EXPECT_THAT(share_cores(std::vector<Claim>{{3}, {4}}, 8), ElementsAre(3, 4));
  EXPECT_THAT(share_cores(std::vector<Claim>{{8}, {2}, {8}}, 8), ElementsAre(3, 2, 3));
  EXPECT_THAT(share_cores(std::vector<Claim>{{1, 0.3}, {8}, {1, 0.3}, {1, 0.3}}, 8), ElementsAre(1, 7, 1, 1));
  EXPECT_THAT(share_cores(std::vector<Claim>{{2}, {2}, {2}}, 2), ElementsAre(1, 1, 1));
}

}  // namespace
}  // namespace weir::elastic
