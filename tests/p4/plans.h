#pragma once

#include <algorithm>
#include <random>

#include "offload/plan.h"

namespace weir::offload::p4 {

// Seeded plans and datagrams of one shape. Each plan keeps some of the streams of the one before.
class Plans {
 public:
  static constexpr Field kId{0, 2};
  static constexpr Field kTime{2, 8};
  static constexpr Field kKey{10, 1, true};
  static constexpr Field kFields[] = {
      kId, kTime, kKey, {11, 3, true, false}, {14, 4, false, false}, {28, 8, false}, {28, 8, true, false}};
  static constexpr int kIds = 12;

  Plans(std::uint16_t datagram_bytes, unsigned seed) : random_(seed) {
    plan_ = {.host = "10.0.0.1", .port = 7000, .datagram_bytes = datagram_bytes, .selector = kId};
  }

  const Plan& next() {
    // With arrival at 0, such a clock finds nothing late or ahead, which a switch cannot tell either.
    plan_.clock = Clock{kTime, pick<std::int64_t>({0, 1, 1000, 1'000'000}), 0, kMaxDuration};
    for (int id = 0; id < kIds - 2; ++id) {
      if (below(2) == 0) continue;
      plan_.streams.erase(id);
      if (below(5) != 0) plan_.streams[id] = stream();
    }
    if (below(2) == 0) plan_.other_streams = below(3) == 0 ? std::nullopt : std::optional(stream());
    std::erase_if(plan_.actions, [&](const auto& action) {
      return (!plan_.other_streams || plan_.other_streams->action != action.first) &&
             std::ranges::none_of(plan_.streams,
                                  [&](const auto& each) { return each.second.action == action.first; });
    });
    return plan_;
  }

  std::string datagram() {
    std::string bytes(plan_.datagram_bytes + (below(10) == 0 ? below(9) : 0), '\0');
    for (char& byte : bytes) byte = static_cast<char>(random_());
    kId.write(static_cast<std::int64_t>(below(kIds)), bytes);
    kKey.write(static_cast<std::int64_t>(below(3)) - 1, bytes);
    kTime.write(static_cast<std::int64_t>(below(2) == 0 ? 1'741'680'906'000'000 + below(1 << 20)
                                                        : random_() >> below(64)),
                bytes);
    if (below(20) == 0) kTime.write(-1, bytes);
    if (below(40) == 0) bytes.resize(below(plan_.datagram_bytes));
    return bytes;
  }

  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }

 private:
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  Field any_field() { return kFields[3 + below(4)]; }

  Comparison comparison() {
    const Field field = any_field();
    const auto value = [&] {
      std::string bytes(40, '\0');
      field.write(static_cast<std::int64_t>(random_()), bytes);
      return below(3) == 0 ? pick({field.lowest(), field.highest()})
                           : std::max(field.read(bytes), field.lowest());
    };
    const auto [low, high] = std::minmax({value(), value()});
    return {field, low, high};
  }

  Condition condition(const Action& action) {
    Condition made;
    for (auto terms = 1 + below(3); terms > 0; --terms)
      made.terms.push_back(static_cast<std::uint16_t>(1U << below(action.comparisons.size()) | below(2)));
    return made;
  }

  Pattern pattern(const Action& action) {
    Pattern made;
    for (auto count = 1 + below(kMaxPredicates); count > 0; --count)
      made.predicates.push_back(condition(action));
    // State s is reached only after s events or more, so it may release s + 1.
    const std::size_t states = 1 + below(kMaxHeldRows);
    for (std::size_t i = 0; i < states << made.predicates.size(); ++i) {
      const std::size_t state = i >> made.predicates.size();
      const std::size_t most = plan_.datagram_bytes <= kMaxHeldBytes ? state + 1 : 1;
      made.transitions.push_back(
          {static_cast<std::uint8_t>(below(4) == 0 ? below(state + 1) : (state + 1) % states),
           static_cast<std::uint8_t>(below(3) == 0 ? pick({most, below(most + 1)}) : 0)});
    }
    return made;
  }

  Stream stream() {
    Action action{.stage = static_cast<Action::Stage>(pick({0, 1, 1, 1, 2, 2, 3, 3}))};
    for (auto count = 1 + below(kMaxComparisons); count > 0; --count)
      action.comparisons.push_back(comparison());
    if (below(2) == 0) action.filter = condition(action);
    action.key = pick<std::optional<Field>>({std::nullopt, kId, kKey});
    Window window{.size = 1 + below(8), .shift = 1 + below(5)};
    if (action.stage == Action::Stage::Split) window.instances = static_cast<std::uint32_t>(1 + below(7));
    if (action.stage == Action::Stage::Split && below(2) == 0) {
      const auto unit = pick<std::uint64_t>({1, 1000, 333'333, kDay});
      window = {Window::Kind::Time, window.size * unit + below(2), window.shift * unit, window.instances};
    }
    for (auto count = below(kMaxAggregates + 1); action.stage == Action::Stage::Aggregate && count > 0;
         --count) {
      const auto kind = static_cast<Aggregate::Kind>(below(5));
      action.aggregates.push_back({kind, kind == Aggregate::Kind::Sum ? kFields[3 + below(2)] : any_field()});
    }
    if (action.stage == Action::Stage::Pattern) action.pattern = pattern(action);
    plan_.actions[++last_action_] = action;
    return {last_action_, window};
  }

  std::mt19937_64 random_;
  Plan plan_;
  std::uint32_t last_action_ = 0;
};

}  // namespace weir::offload::p4
