#include "plan/offload_pattern.h"

#include <algorithm>
#include <map>
#include <set>

namespace weir::plan {
namespace {

using operators::Automaton;
using StepKind = Automaton::Step::Kind;
using Steps = std::set<std::uint32_t>;  // Rows that partial matches wait at, and perhaps the Accept.

void add_reachable(const Automaton& automaton, std::uint32_t from, Steps& into) {
  Steps seen;
  for (std::vector<std::uint32_t> pending{from}; !pending.empty();) {
    const std::uint32_t index = pending.back();
    pending.pop_back();
    if (!seen.insert(index).second) continue;
    const Automaton::Step& step = automaton.steps()[index];
    if (step.kind == StepKind::Row || step.kind == StepKind::Accept) into.insert(index);
    if (step.kind == StepKind::Split || step.kind == StepKind::Jump) pending.push_back(step.first);
    if (step.kind == StepKind::Split) pending.push_back(step.second);
  }
}

Steps after_row(const Automaton& automaton, const Steps& waiting, std::uint64_t symbol) {
  Steps next;
  for (const std::uint32_t index : waiting) {
    if ((symbol >> automaton.steps()[index].first & 1U) != 0) add_reachable(automaton, index + 1, next);
  }
  return next;
}

bool take_accept(const Automaton& automaton, Steps& steps) {
  return std::erase_if(steps, [&](std::uint32_t index) {
           return automaton.steps()[index].kind == StepKind::Accept;
         }) > 0;
}

// `release` is given the steps before and after an event and whether it completed a match, and may change
// those after.
template <typename Release>
Result<Transitions> tabulate(const Automaton& automaton, Steps first, Release release) {
  constexpr std::size_t kMostSteps = 512;
  if (automaton.steps().size() > kMostSteps) return fail("the pattern has more than {} steps", kMostSteps);
  std::vector<Steps> states{first};
  std::map<Steps, std::size_t> numbers{{std::move(first), 0}};
  Transitions transitions;
  for (std::size_t state = 0; state < states.size(); ++state) {
    Steps waiting = states[state];
    add_reachable(automaton, 0, waiting);
    for (std::uint64_t symbol = 0; symbol >> automaton.variables().size() == 0; ++symbol) {
      Steps next = after_row(automaton, waiting, symbol);
      const bool completes = take_accept(automaton, next);
      const std::size_t released = release(states[state], next, completes);
      const auto [known, is_new] = numbers.try_emplace(next, states.size());
      if (is_new) states.push_back(std::move(next));
      if (states.size() > offload::kMaxStates)
        return fail("the pattern needs more than {} states", offload::kMaxStates);
      transitions.push_back({static_cast<std::uint8_t>(known->second), static_cast<std::uint8_t>(released)});
    }
  }
  return transitions;
}

}  // namespace

std::optional<std::size_t> fixed_length(const Automaton& automaton) {
  Steps waiting;
  add_reachable(automaton, 0, waiting);
  for (std::size_t length = 1; length <= offload::kMaxHeldRows; ++length) {
    waiting = after_row(automaton, waiting, UINT64_MAX);
    if (take_accept(automaton, waiting)) return waiting.empty() ? std::optional(length) : std::nullopt;
  }
  return std::nullopt;
}

Result<Transitions> releasing_matches(const Automaton& automaton, std::size_t length) {
  return tabulate(automaton, {}, [length](const Steps&, Steps& next, bool completes) {
    if (completes) next.clear();
    return completes ? length : 0;
  });
}

// A key starts as if a partial match waited at every step: after a crash, the operator may well hold one.
Result<Transitions> releasing_candidates(const Automaton& automaton) {
  Steps all;
  for (std::uint32_t index = 0; index < automaton.steps().size(); ++index) {
    if (automaton.steps()[index].kind == StepKind::Row) all.insert(index);
  }
  return tabulate(automaton, std::move(all), [](const Steps& before, const Steps& next, bool completes) {
    return completes || !before.empty() || !next.empty() ? 1U : 0U;
  });
}

}  // namespace weir::plan
