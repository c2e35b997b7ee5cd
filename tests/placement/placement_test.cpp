#include <gtest/gtest.h>

#include "placement/decomposition.h"
#include "placement/mean_rates.h"
#include "placement/migration.h"
#include "placement/simulation/network.h"
#include "placement/simulation/studies.h"

namespace weir::placement {
namespace {

// Nodes along a line, each with an access link of half a millisecond.
std::vector<float> along(const std::vector<float>& places) {
  std::vector<float> samples;
  for (const float from : places) {
    for (const float to : places) samples.push_back(std::abs(from - to) + 1);
  }
  return samples;
}

// Three sites of three nodes: 0-2, 3-5 and 6-8.
const std::vector<float> kSites{0, 1, 2, 50, 51, 52, 200, 201, 202};

struct Sites : testing::Test {
  Sites() { network.survey(200); }
  Matrix matrix{kSites.size(), along(kSites)};
  SimulatedNetwork network{matrix, 1};
};

double mean_error(const SimulatedNetwork& network, const Matrix& truth) {
  double wrong = 0, all = 0;
  for (NodeId a = 0; a < truth.size(); ++a) {
    for (NodeId b = 0; b < a; ++b) {
      wrong += std::abs(predicted_round_trip(network.peer(a), network.peer(b)) - truth.round_trip(a, b));
      all += truth.round_trip(a, b);
    }
  }
  return wrong / all;
}

TEST(SampleFilter, IgnoresOutliersAndNonsenseButFollowsALastingChange) {
  SampleFilter filter;
  for (const double sample : {20.0, 900.0, 20.0, 20.0, 700.0, 800.0, 20.0, 20.0, 0.0, -1.0, std::nan("")}) {
    filter.add(sample);
    EXPECT_EQ(filter.value(), 20);
  }
  filter.add(60);
  EXPECT_TRUE(filter.doubts());
  for (int i = 0; i < 2; ++i) filter.add(60);
  EXPECT_EQ(filter.value(), 60);
  EXPECT_FALSE(filter.doubts());
}

TEST(MeanRates, SourcesThatTakeTurnsToSendSummariesLookSteady) {
  MeanRates rates(5);
  for (int round = 0; round < 30; ++round) {
    rates.add(std::array{Flow{1, round % 5 == 0 ? 500.0 : 0}, Flow{2, round % 5 == 3 ? 500.0 : 0}});
    for (const Flow& flow : rates.flows()) EXPECT_NEAR(flow.rate, 100, 1e-9);
  }
  EXPECT_EQ(rates.flows().size(), 2);
}

TEST(Relaxation, FindsTheFermatPointAndNotTheCentroid) {
  // Where each side of this right triangle subtends 120 degrees.
  std::vector<Spring> springs{{{0, {0, 0}}, 1}, {{1, {100, 0}}, 1}, {{2, {0, 100}}, 1}};
  const float fermat = 100 * (3 - std::sqrt(3.0F)) / 6;
  EXPECT_LT(distance(relax(springs), {fermat, fermat}), 0.1);
  springs[1].rate = 3;  // More than the others together.
  EXPECT_LT(distance(relax(springs), {100, 0}), 0.1);
}

TEST(Coordinates, PredictLinksNeverMeasuredDespiteMissingAsymmetricAndWildSamples) {
  constexpr std::size_t kNodes = 60;
  std::mt19937 random(3);
  std::vector<float> places(kNodes);
  for (float& place : places) place = static_cast<float>(random() % 200);
  std::vector<float> samples = along(places);
  const Matrix clean(kNodes, samples);
  for (float& sample : samples) {
    const auto fate = random() % 100;
    sample *= fate < 10 ? 0 : fate < 13 ? 30 : 0.95F + static_cast<float>(random() % 100) / 1000;
  }
  const Matrix dirty(kNodes, samples);
  SimulatedNetwork network(dirty, 1);
  network.survey(kSurveySteps);
  EXPECT_LT(mean_error(network, clean), 0.1);
  EXPECT_EQ(network.most_measured(), kMaxNeighbours);
}

TEST_F(Sites, TheOperatorGoesToTheHeavySourceOrElseTheMedianOne) {
  EXPECT_EQ(place({{{0, 100}, {4, 100}, {8, 900}}, {{1, 10}}}, network)->best.node, 8);
  const Choice choice = *place({{{0, 100}, {4, 100}, {8, 100}}, {{1, 10}}}, network);
  EXPECT_EQ(choice.best.node, 4);
  EXPECT_DOUBLE_EQ(choice.best.usage, 100 * 52 + 100 * 152 + 10 * 51);
  EXPECT_NEAR(choice.best.predicted, choice.best.usage, 0.1 * choice.best.usage);
}

TEST_F(Sites, ALoadedNodeIsPassedOverButAnOperatorDoesNotFleeItsOwnLoad) {
  Demand demand{{{4, 900}}, {{0, 10}}, 4};
  network.set_load(4, 0.95);
  EXPECT_EQ(place(demand, network)->best.node, 3);
  demand.load = 0.95;
  EXPECT_EQ(place(demand, network)->best.node, 4);
}

TEST_F(Sites, ANodeThatLeavesIsForgottenAndTheRestStayPut) {
  network.remove(4);
  const Demand demand{{{0, 100}, {3, 100}, {8, 100}}, {{1, 10}}, 4};
  const Choice choice = *place(demand, network);
  EXPECT_EQ(choice.best.node, 3);
  EXPECT_FALSE(choice.present);
  EXPECT_FALSE(place({{{4, 100}}, {{1, 10}}}, network));

  const Position before = network.peer(3).position;
  network.survey(100);
  const View view = *network.view(3);
  for (const Contact& contact : view.contacts) EXPECT_NE(contact.peer.id, 4);
  EXPECT_LT(distance(network.peer(3).position, before), 5);
}

TEST_F(Sites, AnEqualOperatorIsReusedOnlyWhenThatIsCheaper) {
  Demand demand{.inputs = {{0, 100}, {8, 100}}, .outputs = {{1, 10}}, .equals = {6}};
  const Offer shared = place(demand, network)->best;
  EXPECT_TRUE(shared.reuses);
  EXPECT_DOUBLE_EQ(shared.usage, 10 * 200);
  EXPECT_FALSE(place({.inputs = {{0, 10}}, .outputs = {{1, 100}}, .equals = {6}}, network)->best.reuses);
  network.remove(6);
  EXPECT_FALSE(place(demand, network)->best.reuses);
}

TEST_F(Sites, AnOperatorStaysOnceOthersHaveTakenTheLoadAway) {
  network.set_load(4, 0.9);
  Demand demand{.inputs = {{4, 900}}, .outputs = {{0, 10}}, .host = 4, .load = 0.3};
  EXPECT_EQ(place(demand, network)->best.node, 3);
  demand.shed = 0.3;
  EXPECT_EQ(place(demand, network)->best.node, 4);
}

TEST(Decomposition, ASourceSummarisesForAHostThatIsFarOrOverloadedAndDoesNotWaver) {
  EXPECT_TRUE(is_worth_summarising(5, 0, false));
  EXPECT_FALSE(is_worth_summarising(0.5, 0.5, false));
  EXPECT_TRUE(is_worth_summarising(0.5, 0.9, false));
  EXPECT_FALSE(is_worth_summarising(3, 0, false));
  EXPECT_TRUE(is_worth_summarising(3, 0, true));
}

TEST(Studies, SummariesSaveOnlyWhereTheyAreSmallerThanRows) {
  // Five nodes, all 10 ms apart. The host is one producer, so three others and the output cross a link.
  const Matrix star(5, std::vector<float>(25, 10));
  const Saving small = *study_decomposition({.queries = 1, .runs = 1}, star);
  EXPECT_DOUBLE_EQ(small.off.usage.back(), 10 * (3 * 2000 + 1000));
  EXPECT_DOUBLE_EQ(small.on.usage.back(), 10 * (3 * 1000 + 1000));
  EXPECT_EQ(small.on.operators, 4);
  const Saving large = *study_decomposition({.queries = 1, .runs = 1, .selectivity = 0.3}, star);
  EXPECT_EQ(large.on.usage, large.off.usage);
  EXPECT_EQ(large.on.operators, 1);
}

Choice choice_of(double present, double best) {
  return {{2, best, best, best}, {{1, present, present, present}}, 1000, 50};
}

TEST(Migration, WaitsForThreeRoundsInARowOfClearGain) {
  Migration migration;
  const Choice clear = choice_of(100'000, 50'000);
  for (const std::optional<Choice>& lapse :
       {std::optional(choice_of(100'000, 95'000)), std::optional<Choice>()}) {
    EXPECT_EQ(migration.consider(clear, 0), Verdict::kConfirming);
    EXPECT_EQ(migration.consider(clear, 0), Verdict::kConfirming);
    EXPECT_LE(migration.consider(lapse, 0), Verdict::kSmallGain);
  }
  migration.consider(clear, 0);
  migration.consider(clear, 0);
  EXPECT_EQ(migration.consider(clear, 0), Verdict::kMove);
}

TEST(Migration, StaysIfTheStateCostsMoreThanAMinutesGainOrTheGainIsNoise) {
  EXPECT_EQ(Migration().consider(choice_of(100'000, 50'000), 40'000), Verdict::kConfirming);
  EXPECT_EQ(Migration().consider(choice_of(100'000, 50'000), 60'000), Verdict::kDoesNotRepay);
  EXPECT_EQ(Migration().consider(choice_of(300, 0), 0), Verdict::kSmallGain);
}

TEST(Studies, WeirIsNearOptimalWithinItsBudget) {
  const Comparison result = *compare_strategies({.queries = 100, .runs = 1}, Matrix::synthetic(100, 5));
  EXPECT_LT(result.scores[0].usage_penalty, std::min(0.05, result.scores[1].usage_penalty / 2));
  EXPECT_LE(result.most_neighbours, 32);
  EXPECT_LE(result.most_probes, 16);
}

TEST(Studies, ProbesAreNotAllSpentOnASiteWhoseOwnLinksAreMissing) {
  constexpr std::size_t kNodes = 100;
  const Matrix sites = Matrix::synthetic(5, 1);
  std::vector<float> samples;
  for (NodeId a = 0; a < kNodes; ++a) {
    for (NodeId b = 0; b < kNodes; ++b) samples.push_back(sites.sample(a % 5, b % 5));
  }
  const Comparison result = *compare_strategies({.queries = 100, .runs = 1}, Matrix(kNodes, samples));
  EXPECT_LT(result.scores[0].usage_penalty, 0.01);
  EXPECT_LE(result.most_probes, kMaxProbes);
}

TEST(Studies, OperatorsFollowAChangeOfNetworkAndThenStopMoving) {
  const auto rounds = *study_recovery({.queries = 20}, Matrix::synthetic(40, 1), Matrix::synthetic(40, 2));
  EXPECT_GT(rounds.front().usage_penalty, 0.3);
  EXPECT_LT(rounds.back().usage_penalty, 0.08);
  for (const RecoveryRound& round : std::span(rounds).last(5)) EXPECT_EQ(round.moves, 0);
}

}  // namespace
}  // namespace weir::placement
