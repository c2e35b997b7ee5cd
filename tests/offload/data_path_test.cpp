#include <gmock/gmock.h>
#include <unistd.h>

#include "offload/ebpf/kernel.h"
#include "offload/merger.h"
#include "offload/model.h"
#include "offload/random_plans.h"

namespace weir::offload::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Kind = Message::Kind;
using Said = std::vector<std::string>;

constexpr Timestamp kStart = 1'750'000'000 * kSecond;
constexpr Field kStreamId{0, 4, false, true};

Emit into(Said& said) {
  return [&said](const Message& message) { said.push_back(spell(message)); };
}

Plan one_stream(Action action, Window window) {
  return {.datagram_bytes = 16, .other_streams = Stream{1, window}, .actions = {{1, std::move(action)}}};
}

std::string with_id(std::int64_t id) {
  std::string datagram(16, '\0');
  kStreamId.write(id, datagram);
  return datagram;
}

// Expects the published assignment for n = 4, δ = 1, N = 5.
void expect_published_example(const std::function<void(const Emit&)>& process_one) {
  std::vector<std::vector<int>> instances(8);
  for (std::vector<int>& of_event : instances)
    process_one([&](const Message& message) { of_event.push_back(message.instance); });
  const std::vector<std::vector<int>> published = {{0},          {0, 1},       {0, 1, 2},    {0, 1, 2, 3},
                                                   {1, 2, 3, 4}, {2, 3, 4, 0}, {3, 4, 0, 1}, {4, 0, 1, 2}};
  EXPECT_EQ(instances, published);
}

Plan published_plan() { return one_stream({.stage = Action::Stage::Split}, {Window::Kind::Count, 4, 1, 5}); }

TEST(Reference, GivesThePublishedExample) {
  Reference reference(published_plan());
  expect_published_example([&](const Emit& emit) { reference.process(with_id(0), kStart, emit); });
}

TEST(Reference, DoesWhatTheModelSays) {
  std::map<Kind, int> seen;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    RandomPlans random(seed);
    Plan plan = random.plan();
    Reference reference(plan);
    Model model;
    Said said;
    for (Timestamp now = seed % 2 == 0 ? kStart : 100, end = now + 600; now < end; now += 3) {
      if (random.chance(100)) random.add_stream(plan);
      ASSERT_TRUE(validate(plan)) << "seed " << seed;
      if (reference.plan().streams != plan.streams) reference.update(plan);
      const std::string datagram = random.datagram(now);
      model.process(plan, datagram, now);
      reference.process(datagram, now, [&](const Message& message) {
        ++seen[message.kind];
        if (message.kind != Kind::Tick) said.push_back(spell(message));
      });
    }
    ASSERT_EQ(said, model.said) << "seed " << seed;
  }
  for (const Kind kind :
       {Kind::Passed, Kind::Short, Kind::Event, Kind::Summary, Kind::Match, Kind::Late, Kind::Untimely})
    EXPECT_GT(seen[kind], 20) << static_cast<int>(kind);
}

TEST(Reference, SendsTheHighestDroppedTimeAheadOfWhatPasses) {
  Plan plan = one_stream({.comparisons = {{{8, 1}, 1, 1}}, .filter = {{1}}}, {});
  plan.clock = {RandomPlans::kTime};
  Reference reference(plan);
  std::vector<std::pair<Kind, Timestamp>> up;
  for (const auto& [time, wanted] : {std::pair{10, 0}, {30, 0}, {20, 0}, {15, 1}, {16, 1}}) {
    std::string datagram(16, static_cast<char>(wanted));
    RandomPlans::kTime.write(time, datagram);
    reference.process(datagram, kStart, [&](const Message& message) {
      up.emplace_back(message.kind, RandomPlans::kTime.read(message.body));
    });
  }
  EXPECT_THAT(
      up, ElementsAre(std::pair(Kind::Tick, 30), std::pair(Kind::Passed, 15), std::pair(Kind::Passed, 16)));
  EXPECT_EQ(reference.counters().dropped, 3U);
}

TEST(Wire, HasTheDocumentedBytes) {
  std::string bytes;
  append_message({Kind::Event, 5, 0x01020304, -2, 7, 0x0809, "ab"}, bytes);
  EXPECT_EQ(bytes,
            std::string(
                "ab\1\2\3\4\xff\xff\xff\xff\xff\xff\xff\xfe\0\0\0\0\0\0\0\7\0\0\0\0\0\0\x08\x09\5\3W\1", 34));
  EXPECT_EQ(spell(parse_message(bytes).value_or(Message{})),
            "kind 3 action 16909060 key -2 position 7 instance 5 at 2057 6162");
  EXPECT_FALSE(parse_message(bytes.substr(3)));
  bytes.back() = 2;
  EXPECT_FALSE(parse_message(bytes));
}

TEST(Merger, RestoresEachKeysOrderAndGivesUpOnALostWindow) {
  Said out;
  Merger merger(Window::Kind::Count, [&](const Merger::Row& row) { out.push_back(row.bytes); });
  for (const auto& [key, window] : {std::pair{1, 1}, {2, 0}, {1, 5}, {1, 0}, {1, 0}, {1, 4}})
    merger.add({key, window, fmt::format("{}/{}", key, window)}, 0);
  merger.expire(Merger::kPatience - 1);
  EXPECT_THAT(out, ElementsAre("2/0", "1/0", "1/1"));
  merger.expire(Merger::kPatience);
  merger.add({1, 2, "too late"}, Merger::kPatience);
  EXPECT_THAT(out, ElementsAre("2/0", "1/0", "1/1", "1/4", "1/5"));
  EXPECT_EQ(merger.lost(), 2U);
  EXPECT_EQ(merger.held(), 0U);
}

TEST(Merger, ReleasesTimeWindowsOnceTheyAreClosed) {
  Said out;
  Merger merger(Window::Kind::Time, [&](const Merger::Row& row) { out.push_back(row.bytes); });
  for (const auto& [key, window] : {std::pair{1, 9}, {2, 4}, {1, -1}, {1, 4}})
    merger.add({key, window, fmt::format("{}/{}", key, window)}, 0);
  merger.close_before(9);
  merger.add({3, 8, "too late"}, 0);
  EXPECT_THAT(out, ElementsAre("1/-1", "1/4", "2/4"));
  EXPECT_EQ(merger.lost(), 1U);
}

class Ebpf : public ::testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "loading eBPF takes root";
  }
  void load(std::size_t max_streams) {
    Result<std::unique_ptr<Kernel>> loaded = Kernel::load(max_streams);
    ASSERT_TRUE(loaded) << loaded.error().message;
    kernel_ = std::move(*loaded);
  }
  Kernel::PortId open(const Plan& plan) {
    const Kernel::PortId port = kernel_->open_port().value();
    EXPECT_TRUE(kernel_->install(port, plan));
    return port;
  }
  void process(Kernel::PortId port, std::string_view datagram, Timestamp now, const Emit& emit) {
    kernel_->inject(port, datagram, now);
    kernel_->drain([&](Kernel::PortId, const Message& message) { emit(message); });
  }

  std::unique_ptr<Kernel> kernel_;
};

TEST_F(Ebpf, GivesThePublishedExample) {
  ASSERT_NO_FATAL_FAILURE(load(16));
  const Kernel::PortId port = open(published_plan());
  expect_published_example([&](const Emit& emit) { process(port, with_id(0), kStart, emit); });
}

TEST_F(Ebpf, DoesWhatUserSpaceDoesWhileStreamsComeAndGo) {
  ASSERT_NO_FATAL_FAILURE(load(1024));
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    RandomPlans random(seed);
    Plan plan = random.plan();
    if (plan.clock && seed >= 100) {
      plan.clock->advances_when_idle = random.chance(2);
      plan.clock->unit_ns = std::array<std::int64_t, 5>{0, 0, 1, 1000, 1'000'000}[random.below(5)];
    }
    Reference reference(plan);
    const Kernel::PortId port = open(plan);
    Said in_user_space, in_kernel;
    for (Timestamp now = seed % 2 == 0 ? kStart : 100, end = now + 600; now < end; now += 3) {
      if (random.chance(100)) {
        random.add_stream(plan);
        reference.update(plan);
        ASSERT_TRUE(kernel_->install(port, plan));
      }
      if (random.chance(20)) {
        reference.flush_tick(into(in_user_space));
        kernel_->flush_tick(port);
      }
      const std::string datagram = random.datagram(now);
      reference.process(datagram, now, into(in_user_space));
      process(port, datagram, now, into(in_kernel));
    }
    ASSERT_EQ(in_kernel, in_user_space) << "seed " << seed;
    ASSERT_EQ(kernel_->counters(port), reference.counters()) << "seed " << seed;
    ASSERT_EQ(kernel_->clock(port), reference.clock()) << "seed " << seed;
    ASSERT_EQ(kernel_->usage().keys, reference.keys()) << "seed " << seed;
    kernel_->close_port(port);
  }
  EXPECT_EQ(kernel_->usage().keys, 0U);
}

TEST_F(Ebpf, TakesOverFromUserSpaceAndHandsBack) {
  ASSERT_NO_FATAL_FAILURE(load(1024));
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    RandomPlans random(seed);
    Plan plan = random.plan();
    plan.clock = plan.clock ? std::optional<Clock>({RandomPlans::kTime, 1000, 20, 200, false}) : std::nullopt;
    Model model;
    Said said;
    const Emit emit = [&](const Message& message) {
      if (message.kind != Kind::Tick) said.push_back(spell(message));
    };
    Timestamp now = kStart;
    const auto feed = [&](const std::function<void(const std::string&)>& back_end) {
      for (int i = 0; i < 70; ++i, now += 3) {
        const std::string datagram = random.datagram(now);
        model.process(plan, datagram, now);
        back_end(datagram);
      }
    };
    Reference before(plan), after(plan);
    feed([&](const std::string& datagram) { before.process(datagram, now, emit); });
    const Kernel::PortId port = open(plan);
    for (const auto& [id, action] : plan.actions)
      ASSERT_TRUE(kernel_->put_state(port, id, before.state_of(id)));
    kernel_->set_clock(port, before.clock());
    feed([&](const std::string& datagram) { process(port, datagram, now, emit); });
    for (auto& [id, state] : kernel_->state(port)) after.put_state(id, std::move(state));
    after.clock() = kernel_->clock(port);
    kernel_->close_port(port);
    feed([&](const std::string& datagram) { after.process(datagram, now, emit); });
    ASSERT_EQ(said, model.said) << "seed " << seed;
  }
}

TEST_F(Ebpf, AFullTableNamesItsLimitAndLosesNoEvent) {
  ASSERT_NO_FATAL_FAILURE(load(3));
  Plan plan = one_stream({.stage = Action::Stage::Split, .key = kStreamId}, {});
  const Kernel::PortId port = open(plan);
  std::vector<Kind> kinds;
  for (const int id : {1, 2, 3, 4, 1})
    process(port, with_id(id), kStart, [&](const Message& message) { kinds.push_back(message.kind); });
  EXPECT_THAT(kinds, ElementsAre(Kind::Event, Kind::Event, Kind::Event, Kind::Overflow, Kind::Event));

  plan.selector = kStreamId;
  for (const int id : {1, 2, 3, 4}) plan.streams[id] = {1, {}};
  const Result<void> installed = kernel_->install(port, plan);
  ASSERT_FALSE(installed);
  EXPECT_THAT(installed.error().message, HasSubstr("room for 3 streams"));
}

TEST_F(Ebpf, HoldsThePublishedSwitchsStreams) {
  constexpr std::int64_t kByCount = 286'000, kByTime = 65'000;
  ASSERT_NO_FATAL_FAILURE(load(kDefaultMaxStreams));
  Plan plan{.datagram_bytes = 16, .selector = kStreamId};
  plan.actions[1] = {.stage = Action::Stage::Split, .key = kStreamId, .by_arrival = true};
  const auto instances_of = [](std::int64_t id) { return static_cast<std::uint32_t>(2 + id % 7); };
  for (std::int64_t id = 0; id < kByCount + kByTime; ++id)
    plan.streams.emplace_hint(
        plan.streams.end(), id,
        Stream{1, {id < kByCount ? Window::Kind::Count : Window::Kind::Time, 1, 1, instances_of(id)}});
  const Kernel::PortId port = open(plan);

  // Every stream has one event, and a sample of them a second, which has to find its own definition and
  // count.
  std::int64_t right = 0, sent = 0;
  for (const auto& [step, count] : {std::pair{1, 0}, {97, 1}}) {
    for (std::int64_t id = 0; id < kByCount + kByTime; id += step, ++sent) {
      const std::int64_t position = id < kByCount ? count : 1000;
      process(port, with_id(id), 1000, [&](const Message& event) {
        right += event.kind == Kind::Event && event.key == id && event.instance == position % instances_of(id)
                     ? 1
                     : 0;
      });
    }
  }
  EXPECT_EQ(right, sent);
  EXPECT_EQ(kernel_->usage().streams, std::uint64_t{kByCount + kByTime});
  EXPECT_EQ(kernel_->usage().keys, std::uint64_t{kByCount});
}

}  // namespace
}  // namespace weir::offload::testing
