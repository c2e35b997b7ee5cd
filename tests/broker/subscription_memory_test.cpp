#include <gmock/gmock.h>
#include <malloc.h>

#include "broker/simulation.h"
#include "broker/system_topics.h"

namespace weir::broker {
namespace {

double heap_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

std::uint64_t counted_bytes(Simulation& sim) { return gather_statistics(sim.state()).subscription_bytes; }

// Five equalities, from 1,504 on 238 attributes.
std::string published_filter(int n) {
  std::mt19937 random(n);
  std::string condition;
  for (int i = 0; i < 5; ++i) {
    const unsigned predicate = random() % 1504;
    condition += fmt::format("{}a{} = {}", i == 0 ? "" : " AND ", predicate % 238, predicate / 238);
  }
  return mqtt::where_prefix(condition) + "t";
}

std::string long_list(int n) {
  std::string list = "0";
  for (int i = 1; i < 1000; ++i) list += fmt::format(",{}", 1000 * n + i);
  return "$where/a IN (" + list + ")/t";
}

std::function<std::string(int)> from_pattern(const char* pattern) {
  return [pattern](int n) { return fmt::format(fmt::runtime(pattern), n); };
}

TEST(SubscriptionMemory, IsCountedAsTheAllocatorSeesIt) {
  const std::pair<int, std::function<std::string(int)>> kinds[] = {
      {6000, published_filter},
      {20, long_list},
      {1000, from_pattern("sensor{}")},
      {1000, from_pattern("plant/line/{}/temp")},
      {1000, from_pattern("$where/temp > 30/plant/{}")},
      {1000, from_pattern("$where/a BETWEEN {0} AND {0}.5 AND b < {0}/t")},
      {1000, from_pattern("$where/a = 'k{0}' AND b = {0} AND c = {0} AND d = {0} AND e = {0}/t")},
      {1000, from_pattern("$where/field{0}.inner = 1/t")},
      {1000, from_pattern("$where/a * b - c * d - e * f > {}/t")},
      {300, from_pattern("$where/a <> repeat('x', 4000) || '{}'/t")},
      {300, from_pattern("$where/name LIKE '%25pump{}%25'/t")},
      {300, from_pattern("$where/regexp_matches(name, 'pump[a-z]*{}')/t")},
      {1000, from_pattern("$share/g/$where/line = {}/t")}};
  for (const auto& [count, filter_of] : kinds) {
    Simulation sim;
    Peer peer(sim, "peer");
    peer.subscribe("$where/warm = 'up'/other", {});
    peer.connect();
    const double before = heap_in_use();
    for (int n = 0; n < count; ++n) {
      peer.send(mqtt::Subscribe{mqtt::PacketType::kSubscribe, 1, {{filter_of(n)}}});
      peer.write();
      peer.read();
    }
    const double real = heap_in_use() - before;
    if (real == 0) GTEST_SKIP() << "a sanitizer has replaced malloc";
    ASSERT_EQ(sim.state().counts.subscriptions, static_cast<std::uint64_t>(count));
    EXPECT_THAT(static_cast<double>(counted_bytes(sim)) / real,
                testing::AllOf(testing::Gt(0.7), testing::Lt(1.6)))
        << filter_of(1).substr(0, 60) << " takes " << real / count;
    peer.hang_up();
    EXPECT_EQ(counted_bytes(sim), 0U);
  }
}

TEST(SubscriptionMemory, StopsAtItsLimitWhetherFiltersAreAddedOrReplaced) {
  constexpr std::uint64_t kLimit = 1 << 20;
  Simulation sim({.total_subscription_bytes = kLimit});
  Peer peer(sim, "peer");
  for (const std::string& topic : numbered(20)) peer.subscribe(topic, {});
  for (int n = 0; n < 20; ++n) {
    std::string properties;
    mqtt::add_user_property(properties, "where", mqtt::parse_subscription(long_list(n))->condition());
    peer.send(mqtt::Subscribe{mqtt::PacketType::kSubscribe, 1, {{std::to_string(n)}}, {properties}});
  }
  peer.subscribe("one more", {});
  EXPECT_EQ(peer.subscription_results.back(), mqtt::Reason::kQuotaExceeded);
  EXPECT_LT(counted_bytes(sim), 3 * kLimit / 2);
  peer.subscribe("19", {1});
  EXPECT_EQ(peer.subscription_results.back(), mqtt::Reason::kGrantedQos1);
}

}  // namespace
}  // namespace weir::broker
