#pragma once

#include <random>

#include "offload/plan.h"

namespace weir::offload::testing {

// Plans and datagrams from a seed. A datagram starts with its time, then has bytes from a small alphabet, so
// that keys repeat and comparisons go both ways.
class RandomPlans {
 public:
  static constexpr Field kTime{0, 8, true, true};
  explicit RandomPlans(std::uint64_t seed) : random_(seed) {}

  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
  bool chance(std::uint64_t one_in) { return below(one_in) == 0; }

  Plan plan() {
    constexpr std::uint16_t kSizes[] = {16, 17, 23, 64, 65, 511, 512};
    Plan plan{.host = "127.0.0.1", .port = 9, .datagram_bytes = kSizes[below(std::size(kSizes))]};
    bytes_ = plan.datagram_bytes;
    if (!chance(3)) plan.clock = {kTime, 1000, static_cast<Micros>(below(40)), 200, false};
    if (!chance(3)) plan.selector = field(1);
    for (std::uint64_t count = plan.selector ? 1 + below(3) : 0; count > 0; --count) add_stream(plan);
    if (!plan.selector || chance(2)) plan.other_streams = stream(plan);
    return plan;
  }

  // It may take the place of another.
  void add_stream(Plan& plan) {
    if (!plan.selector) return;
    const std::int64_t id = plan.selector->read(bytes());
    if (plan.streams.contains(id)) plan.actions.erase(plan.streams[id].action);
    plan.streams[id] = stream(plan);
  }

  std::string datagram(Timestamp now) {
    std::string datagram = bytes();
    kTime.write(chance(40) ? -5 : now + (chance(40) ? 1000 : 10 - static_cast<Micros>(below(60))), datagram);
    if (chance(30)) datagram.resize(below(bytes_));
    if (chance(30)) datagram.append(1 + below(2000), 'x');
    return datagram;
  }

 private:
  std::string bytes() {
    std::string bytes(bytes_, '\0');
    for (char& byte : bytes) byte = "\x00\x01\x7f\xff"[below(4)];
    return bytes;
  }

  Field field(std::uint64_t widest) {
    const std::uint64_t width = 1 + below(widest), last = bytes_ - width;
    return {static_cast<std::uint16_t>(chance(3) ? last : 8 + below(last - 7)),
            static_cast<std::uint8_t>(width), chance(2), chance(2)};
  }

  Condition condition(const Action& action) {
    Condition condition;
    const auto one = [&] { return 1U << below(action.comparisons.size()); };
    for (std::uint64_t terms = 1 + below(chance(8) ? kMaxTerms : 3); terms > 0; --terms)
      condition.terms.push_back(static_cast<std::uint16_t>(one() | (chance(2) ? one() : 0)));
    return condition;
  }

  // State s is reached after s events at the soonest, so a transition never releases more than there have
  // been.
  Pattern pattern(const Action& action) {
    Pattern pattern;
    for (std::uint64_t count = 1 + below(kMaxPredicates); count > 0; --count)
      pattern.predicates.push_back(condition(action));
    const std::uint64_t states = chance(10) ? kMaxStates : 1 + below(10);
    for (std::uint64_t index = 0; index < states << pattern.predicates.size(); ++index) {
      const std::uint64_t state = index >> pattern.predicates.size();
      const std::uint64_t most = bytes_ <= kMaxHeldBytes ? std::min(state + 1, kMaxHeldRows) : 1;
      pattern.transitions.push_back(
          {static_cast<std::uint8_t>(chance(8) ? below(state + 1) : (state + 1) % states),
           static_cast<std::uint8_t>(chance(3) ? 1 + below(most) : 0)});
    }
    return pattern;
  }

  Stream stream(Plan& plan) {
    Action action{.stage = static_cast<Action::Stage>(below(4))};
    for (std::uint64_t count = 1 + below(kMaxComparisons); count > 0; --count) {
      const Field compared = field(8);
      const auto bound = [&] { return std::max(compared.read(bytes()), compared.lowest()); };
      const auto [low, high] = std::minmax({bound(), bound()});
      action.comparisons.push_back({compared, low, high});
    }
    if (chance(2)) action.filter = condition(action);
    if (!chance(3)) action.key = field(chance(4) ? 8 : 1);
    Window window{.shift = 1 + below(6),
                  .instances = static_cast<std::uint32_t>(1 + below(chance(5) ? kMaxInstances : 7))};
    window.size =
        1 + below(window.shift * (action.stage == Action::Stage::Split && chance(5) ? 100 : kMaxOpenWindows));
    if (action.stage == Action::Stage::Split && chance(2)) {
      window.kind = Window::Kind::Time;
      action.by_arrival = !plan.clock || chance(4);
    }
    for (std::uint64_t count = below(kMaxAggregates + 1);
         action.stage == Action::Stage::Aggregate && count > 0; --count) {
      const auto kind = static_cast<Aggregate::Kind>(below(5));
      action.aggregates.push_back({kind, field(kind == Aggregate::Kind::Sum ? 4 : 8)});
    }
    if (action.stage == Action::Stage::Pattern) action.pattern = pattern(action);
    plan.actions[++last_action_] = std::move(action);
    return {last_action_, window};
  }

  std::mt19937_64 random_;
  std::size_t bytes_ = 0;
  std::uint32_t last_action_ = 0;
};

}  // namespace weir::offload::testing
