#include <gmock/gmock.h>

#include <atomic>

#include "cluster/steering.h"
#include "server/placement/stage_advisor.h"

namespace weir::server {
namespace {

constexpr int kFarMs = 40;

// Delivers a signal on its sender's thread. One for the node "far" takes kFarMs.
struct Wires {
  std::vector<mesh::Member> members;
  std::mutex mutex;
  std::map<std::string, mesh::Network::Handler, std::less<>> handlers;
  std::atomic<int> probes = 0;
  std::atomic<bool> far_echoes_slowly = false;  // Only what "far" itself times then takes longer.
  std::atomic<bool> far_is_frozen = false;
};

class Signals final : public mesh::Network {
 public:
  Signals(Wires& wires, std::size_t index) : wires_(wires), index_(index) {}

  const mesh::Member& self() const override { return wires_.members[index_]; }
  std::vector<mesh::Member> members() const override { return wires_.members; }
  void signal(const mesh::Site&, std::string_view subject, std::string_view bytes) override {
    if (subject.ends_with("far") && wires_.far_is_frozen) return;
    const auto kind = static_cast<Letter::Kind>(bytes[1]);
    if (self().name == "far" && wires_.far_echoes_slowly && kind <= Letter::Kind::kEcho)
      std::this_thread::sleep_for(std::chrono::milliseconds(4 * kFarMs));
    if (subject.ends_with("far")) std::this_thread::sleep_for(std::chrono::milliseconds(kFarMs));
    if (kind == Letter::Kind::kProbe) ++wires_.probes;
    std::unique_lock lock(wires_.mutex);
    const auto handler = wires_.handlers.find(subject);
    if (handler == wires_.handlers.end()) return;
    lock.unlock();
    handler->second(bytes);
  }
  std::unique_ptr<mesh::Listening> listen(const mesh::Site&, std::string_view subject,
                                          Handler handler) override {
    const std::lock_guard lock(wires_.mutex);
    wires_.handlers.emplace(subject, std::move(handler));
    return nullptr;
  }

  bool connected() const override { return true; }
  mesh::Health health() const override { return {}; }
  Result<> forget(const std::string&) override { return {}; }
  void put(const std::string&, std::string) override {}
  Result<> sync() override { return {}; }
  std::vector<mesh::Entry> entries(std::string_view) const override { return {}; }
  std::unique_ptr<mesh::Listening> watch(std::function<void()>) override { return nullptr; }
  std::unique_ptr<mesh::Listening> serve(std::string_view, Responder) override { return nullptr; }
  Result<std::string> ask(std::string_view, std::string_view, std::string_view, Micros) override {
    return {};
  }
  std::unique_ptr<mesh::Log> log(const mesh::LogAddress&) override { return nullptr; }
  Result<std::vector<std::string>> log_names(const mesh::Site&) override { return {}; }

 private:
  Wires& wires_;
  std::size_t index_;
};

struct Node {
  Node(Wires& wires, std::size_t index) : network(wires, index) {}
  Signals network;
  Directory directory{network};
  MeshOverlay overlay{network, directory, [] { return 0.0; }};
};

// Nodes n0, n1... and "far".
struct Overlays : testing::Test {
  void start(std::size_t count, std::size_t first = 0) {
    for (std::size_t i = 0; i < count; ++i)
      wires.members.push_back({i + 1 < count ? fmt::format("n{}", i) : "far"});
    for (std::size_t i = first; i < count; ++i) nodes.emplace_back(wires, i);
  }
  ~Overlays() override {
    for (Node& node : nodes) node.overlay.stop();
  }
  Wires wires;
  std::deque<Node> nodes;
};

TEST_F(Overlays, ACandidateTimesTheLinksThatNobodyHasMeasured) {
  start(40);
  Node& asker = nodes.front();
  const placement::NodeId far = *asker.directory.find("far");
  for (placement::NodeId candidate = 0; candidate < 10; ++candidate) {
    const auto round_trips =
        asker.overlay.probe(candidate, std::array{candidate, far, placement::NodeId{20}});
    ASSERT_TRUE(round_trips) << candidate;
    EXPECT_EQ((*round_trips)[0], 0);
    EXPECT_GE((*round_trips)[1], kFarMs);
    EXPECT_GT((*round_trips)[2], 0);
  }
  EXPECT_GT(wires.probes, 0);
}

TEST_F(Overlays, ALinkCostsTheMeanOfWhatItsEndsTimeAsInTheSimulator) {
  wires.far_echoes_slowly = true;
  start(2);
  const placement::NodeId far = 1;
  const auto round_trips = nodes.front().overlay.probe(Directory::kSelf, {&far, 1});
  ASSERT_TRUE(round_trips);
  EXPECT_GE(round_trips->front(), (kFarMs + 5 * kFarMs) / 2);
}

// Node n0 has an advisor, and is 95% busy.
struct Advisors : Overlays {
  Advisors() {
    start(3, 1);
    advisor.emplace(network, PlacementConfig{}, [] { return 0.95; });
  }
  ~Advisors() override {
    for (Node& node : nodes) node.overlay.stop();
  }

  // Reviews a stage that n0 feeds, until the reason has these words.
  cluster::Advice advice_once(const std::string& stage, double cores, std::string_view words) {
    const Instant deadline = monotonic_now() + 30 * kSecond;
    for (;;) {
      const cluster::Advice advice = advisor->review({stage, "n0", {{"n0", 1e5}}, {}, 0, cores}, 0);
      if (advice.reason.find(words) != std::string::npos || monotonic_now() > deadline) return advice;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }

  Signals network{wires, 0};
  std::optional<StageAdvisor> advisor;
};

TEST_F(Advisors, ALoneStageLeavesANodeThatOtherWorkOverloads) {
  const cluster::Advice advice = advice_once("light", 0.001, "moved from");
  EXPECT_NE(advice.host, "n0");
  EXPECT_THAT(advice.reason, testing::HasSubstr("n0 was 95% busy"));
}

TEST_F(Advisors, AStageThatIsItselfTheLoadStays) {
  EXPECT_THAT(advice_once("heavy", 1e6, "the cheapest").reason, testing::HasSubstr("the cheapest"));
}

TEST_F(Advisors, ANewRuleSharesWithoutWaitingForANodeThatIsFrozen) {
  // Had it waited for the silence of "far", it would have chosen a copy of its own.
  wires.far_is_frozen = true;
  EXPECT_EQ(advisor->reuse({"new", "n0", {{"n1"}}, {{"n1"}}}, {"far"}), 0);
}

TEST(SummaryTrial, GoesBackToRowsForTwoMinutesWhenSummariesAreLarger) {
  const auto seconds_of_summaries = [](std::uint64_t summary_bytes, int seconds) {
    cluster::SummaryTrial trial;
    int count = 0;
    for (bool summarising = true; seconds > 0; --seconds) {
      count += summarising ? 1 : 0;
      summarising = trial.review(summarising, 20'000, summarising ? summary_bytes : 20'000);
    }
    return count;
  };
  EXPECT_EQ(seconds_of_summaries(15'000, 300), 300);
  EXPECT_EQ(seconds_of_summaries(40'000, 130), 10);
  EXPECT_EQ(seconds_of_summaries(40'000, 260), 20);
}

TEST_F(Overlays, ALetterThatIsCutOrHoldsNonsenseIsIgnored) {
  start(2);
  const Directory& directory = nodes.front().directory;
  Letter letter{Letter::Kind::kAnswer, 7, {1, {3, 4}}, {{{0}, 12}}};
  const std::string bytes = encode(letter, directory);
  EXPECT_EQ(decode_letter(bytes, directory).value().contacts.at(0).round_trip, 12);
  EXPECT_EQ(decode_letter(bytes, nodes.back().directory).value().sender.id, Directory::kSelf);
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(decode_letter(bytes.substr(0, size), directory)) << size;
  letter.sender.position[2] = std::nanf("");
  EXPECT_FALSE(decode_letter(encode(letter, directory), directory));
}

}  // namespace
}  // namespace weir::server
