// The encoding, the flow table and the seal, each against a model of its own.
#include <gmock/gmock.h>

#include <random>

#include "fabric/encoding/schema.h"
#include "fabric/node/replay_window.h"
#include "fabric/routing/flow_table.h"
#include "fabric/wire/frame.h"
#include "fabric/wire/messages.h"
#include "match/filter_set.h"
#include "support/temp_folder.h"

namespace weir::fabric {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string text_of(Prefix prefix) { return fmt::format("{:064b}", prefix.bits).substr(0, prefix.length); }

std::vector<std::string> texts_of(const std::vector<Prefix>& prefixes) {
  std::vector<std::string> texts;
  for (const Prefix prefix : prefixes) texts.push_back(text_of(prefix));
  return texts;
}

Settings plane(int bits) {
  return {.topics = {"t/+/data"}, .attributes = {{"x", 0, 100}, {"pos.y", 0, 100}}, .bits = bits};
}
std::string event(double x, double y) { return fmt::format(R"({{"x":{},"pos":{{"y":{}}}}})", x, y); }

TEST(Encoding, HalvesOneDimensionAfterAnother) {
  Schema schema = Schema::load(plane(3)).value();
  EXPECT_EQ(text_of(*schema.encode(event(75, 49.9))), "101");
  EXPECT_EQ(to_text(event_address(*schema.encode(event(75, 0)))), "ff0e:a000::");
  EXPECT_EQ(text_of(*schema.encode(event(100, 100))), "111");
  EXPECT_EQ(text_of(*schema.encode(R"({"X":"25","pos":{"y":50}})")), "011");
  for (const std::string& payload :
       {event(100.1, 1), event(1, -1), std::string(R"({"x":1})"), std::string("{\"x\":"), std::string()})
    EXPECT_EQ(schema.encode(payload), std::nullopt) << payload;
}

TEST(Encoding, CoversAreAsTightAsTheCellsAllow) {
  const Schema schema = Schema::load(plane(3)).value();
  const auto cover = [&](std::string_view condition, std::string_view filter = "#") {
    return texts_of(schema.cover(filter, condition));
  };
  EXPECT_THAT(cover("x >= 75 AND pos.y < 50"), ElementsAre("101"));
  EXPECT_THAT(cover("NOT (x < 25 OR 50 <= x)"), ElementsAre("001", "011"));
  EXPECT_THAT(cover("x IN (100, 60) AND state = 'on'"), ElementsAre("1"));
  EXPECT_THAT(cover("x > 100 OR (x < 1 AND x > 2)"), ElementsAre());
  EXPECT_THAT(cover("x > 99 OR abs(x) = 3"), ElementsAre(""));
  EXPECT_THAT(cover("", "t/a/data/#"), ElementsAre(""));
  EXPECT_THAT(cover("", "t/a"), ElementsAre());
  EXPECT_THAT(cover("", "+/+/state"), ElementsAre());
}

std::string random_condition(std::mt19937& random, int depth) {
  const char* const kOperators[] = {"<", "<=", ">", ">=", "=", "<>"};
  const char* field = random() % 2 == 0 ? "x" : "pos.y";
  const auto number = [&] { return static_cast<double>(random() % 19) * 6.25 - 6.25; };
  const auto part = [&] { return random_condition(random, depth - 1); };
  switch (random() % (depth == 0 ? 4 : 10)) {
    case 0:
      return fmt::format("{} {}IN ({}, {})", field, random() % 3 == 0 ? "NOT " : "", number(), number());
    case 1: return fmt::format("{} {} {}", number(), kOperators[random() % 6], field);
    case 2:
    case 3: return fmt::format("{} {} {}", field, kOperators[random() % 6], number());
    case 4: return fmt::format("NOT ({})", part());
    case 5: return "x + pos.y > 90";
    case 6: return fmt::format("({} OR {})", part(), part());
    default: return fmt::format("({} AND {})", part(), part());
  }
}

TEST(Encoding, ACoverHoldsEveryEventThatTheBrokerMatches) {
  std::mt19937 random(1);
  const TempFolder folder;
  std::string sample;
  for (int i = 0; i < 500; ++i)
    sample += event(static_cast<double>(random() % 3) * 50, static_cast<double>(random() % 5) * 6.25) + "\n";
  folder.write("sample.jsonl", sample);
  int matched = 0;
  for (int trial = 0; trial < 150; ++trial) {
    Settings settings = plane(1 + static_cast<int>(random() % 64));
    settings.prefixes = 1 + random() % 12;
    if (trial % 8 == 0) settings.sample = folder / "sample.jsonl";
    Schema schema = Schema::load(settings).value();
    const std::string condition = random_condition(random, 3);
    const std::vector<Prefix> cover = schema.cover("#", condition);
    EXPECT_LE(cover.size(), settings.prefixes);
    match::FilterSet broker;
    ASSERT_TRUE(broker.add(1, match::ContentFilter::compile(condition).value()));
    match::DecodedMessage decoded;
    match::Scratch scratch;
    std::vector<match::EntryId> ids;
    for (int i = 0; i < 60; ++i) {
      const auto near_a_cut = [&] {
        return std::nextafter(static_cast<double>(random() % 17) * 6.25,
                              static_cast<double>(random() % 3) * 50);
      };
      const std::string payload =
          event(i % 2 == 0 ? near_a_cut() : static_cast<double>(random() % 17) * 6.25, near_a_cut());
      broker.match({"t", payload}, decoded, scratch, ids);
      if (ids.empty()) continue;
      ++matched;
      const std::string bits = text_of(schema.encode(payload).value());
      EXPECT_EQ(
          std::ranges::count_if(cover, [&](Prefix prefix) { return bits.starts_with(text_of(prefix)); }), 1)
          << condition << " " << payload;
    }
  }
  EXPECT_GT(matched, 2000);
}

TEST(Encoding, MedianCutsSpreadASkewedSampleEvenly) {
  std::mt19937 random(2);
  std::exponential_distribution<double> skewed(1);
  std::vector<Point> sample(1024);
  for (Point& point : sample) point = {skewed(random), skewed(random)};
  const Space space({{0, 1000}, {0, 1000}}, 5, sample);
  std::map<Prefix, int> cells;
  for (const Point& point : sample) ++cells[*space.encode(point)];
  EXPECT_THAT(cells, testing::Each(testing::Pair(testing::_, 1024 / 32)));
}

TEST(Encoding, ASampleIsReadAsPeopleSaveItOrRefusedWithTheCause) {
  const TempFolder folder;
  const auto load = [&](const std::string& head, std::string_view row) {
    std::string text = head;
    for (int i = 0; i < 20; ++i) text += fmt::format(fmt::runtime(row), i, 20 - i);
    folder.write("s.csv", text);
    const Result<Schema> schema =
        Schema::load({.attributes = {{"a", 0, 99}, {"b", 0, 99}}, .sample = folder / "s.csv"});
    return schema ? std::to_string(schema->fingerprint()) : schema.error().message;
  };
  const std::string clean = load("a,b\n", "{}.5,{}\n");
  EXPECT_EQ(load("\xEF\xBB\xBFMy plant\r\n\r\nB;A\r\n", "{1};{0},5\r\n"), clean);
  EXPECT_NE(load("a,b\n", "{},{}\n"), clean);
  EXPECT_THAT(load("a,c\n", "{},{}\n"), HasSubstr("'b'"));
  EXPECT_THAT(load("a,b\n", "{} kW,{}\n"), HasSubstr("only 0 of its 20 rows"));
}

TEST(FlowTable, TheLongestMatchHasEveryPortWhateverTheOrderAndTheBudget) {
  constexpr int kBits = 7;
  std::mt19937 random(3);
  for (const std::size_t budget : {1, 5, 12, 1000}) {
    FlowTable table;
    std::vector<std::pair<Prefix, Port>> wanted;
    std::map<std::string, Ports> flows;  // Kept from the changes alone.
    for (int step = 0; step < 200; ++step) {
      if (random() % 5 < (step < 120 ? 1U : 4U) && !wanted.empty()) {
        std::swap(wanted[random() % wanted.size()], wanted.back());
        table.remove(wanted.back().first, wanted.back().second);
        wanted.pop_back();
      } else {
        const int length = static_cast<int>(std::max(random() % (kBits + 1), random() % (kBits + 1)));
        wanted.emplace_back(Prefix{std::uint64_t{random()} << 32, 64}.truncated(length), random() % 5);
        table.add(wanted.back().first, wanted.back().second);
      }
      table.fit(budget);
      for (const Prefix prefix : table.take_changes()) {
        flows.erase(text_of(prefix));
        if (const Ports* ports = table.flow_at(prefix)) flows[text_of(prefix)] = *ports;
      }
      ASSERT_LE(flows.size(), budget);
      if (step % 5 != 0) continue;

      FlowTable fresh;
      for (const auto& [prefix, port] : wanted) fresh.add(prefix, port);
      fresh.fit(budget);
      ASSERT_EQ(fresh.flows(), table.flows());
      for (std::uint64_t cell = 0; cell < 1 << kBits; ++cell) {
        std::set<Port> needed;
        for (const auto& [prefix, port] : wanted)
          if (prefix.length == 0 || cell >> (kBits - prefix.length) == prefix.bits >> (64 - prefix.length))
            needed.insert(port);
        std::string bits = fmt::format("{:07b}", cell);
        while (!bits.empty() && !flows.contains(bits)) bits.pop_back();
        const Ports got = flows.contains(bits) ? flows[bits] : Ports{};
        ASSERT_TRUE(budget == 1000 ? std::ranges::equal(got, needed) : std::ranges::includes(got, needed))
            << step;
      }
    }
  }
}

TEST(Seal, OpensOnlyWhatTheSameKeyClosedAndNobodyChanged) {
  Seal sender("one key", 1), receiver("one key", 2), stranger("another", 3);
  const std::string datagram = sender.close("a secret");
  EXPECT_THAT(datagram, testing::Not(HasSubstr("secret")));
  EXPECT_FALSE(stranger.open(datagram));
  for (std::size_t i = 0; i < datagram.size(); ++i) {
    std::string changed = datagram;
    changed[i] ^= 1;
    EXPECT_FALSE(receiver.open(changed));
    EXPECT_FALSE(receiver.open(datagram.substr(0, i)));
  }
  EXPECT_EQ(receiver.open(datagram).value().body, "a secret");
}

TEST(Packets, NoTruncationIsRead) {
  const Packet packets[] = {Request{"n", 1, 2, true, {{1ULL << 63, 9}}, {{}}}, Standing{}, Probe{}, Beacon{},
                            Event{{7}, {"t", "x"}}};
  for (const Packet& packet : packets) {
    const std::string body = write_packet(packet);
    EXPECT_EQ(write_packet(read_packet(body).value()), body);
    for (std::size_t size = 0; size < body.size(); ++size)
      EXPECT_FALSE(read_packet(std::string_view(body).substr(0, size)));
  }
}

TEST(ReplayWindow, AgreesWithASet) {
  std::mt19937 random(4);
  ReplayWindow window;
  std::set<std::uint64_t> seen{0};
  for (std::uint64_t base = 1; base < 100'000; base += random() % 500 == 0 ? 5000 : 2) {
    const std::uint64_t sequence = base + random() % 5000;
    const bool recent = sequence + ReplayWindow::kSize > *seen.rbegin();
    ASSERT_EQ(window.admit(sequence), seen.insert(sequence).second && recent);
  }
}

}  // namespace
}  // namespace weir::fabric
