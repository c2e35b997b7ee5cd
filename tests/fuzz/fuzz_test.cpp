// Keeps the fuzz targets working between runs of `scripts/long-tests fuzz`.
#include "fuzz/fuzz.h"

#include <gtest/gtest.h>

#include <random>

namespace weir::fuzz {
namespace {

constexpr int kMutations = 60;

std::string mutated(std::string input, std::string_view other, std::mt19937& random) {
  const auto below = [&](std::size_t limit) { return random() % std::max<std::size_t>(limit, 1); };
  const std::size_t at = below(input.size());
  switch (below(4)) {
    case 0: return input.replace(at, 1, 1, static_cast<char>(random()));
    case 1: return input.replace(at, 8, "\xff\xff\xff\xff\xff\xff\xff\x7f");
    case 2: return input.erase(at, 1 + below(8));
    default: return input.insert(at, other.substr(below(other.size()), 16));
  }
}

class Fuzz : public testing::TestWithParam<Target> {};

TEST_P(Fuzz, HoldsOnItsCorpusAndSomeMutations) {
  const Texts corpus = GetParam().corpus();
  std::size_t accepted = 0;
  for (const std::string& input : corpus) accepted += GetParam().run(input) ? 1 : 0;
  EXPECT_GT(accepted, corpus.size() / 3) << "the corpus no longer gets past the parser";

  std::mt19937 random(1);
  for (int i = 0; i < kMutations; ++i) {
    const std::string& other = corpus[random() % corpus.size()];
    const std::string& input = corpus[random() % corpus.size()];
    GetParam().run(mutated(input, other, random));
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, Fuzz, testing::ValuesIn(all_targets()),
                         [](const auto& each) { return std::string(each.param.name); });

}  // namespace
}  // namespace weir::fuzz
