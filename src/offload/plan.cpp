#include "offload/plan.h"

#include <algorithm>

namespace weir::offload {
namespace {

bool fits(const Field& field, const Plan& plan) {
  return field.bytes >= 1 && field.bytes <= 8 && field.offset + field.bytes <= plan.datagram_bytes;
}

bool is_valid(const Condition& condition, const Action& action) {
  return condition.terms.size() <= kMaxTerms && std::ranges::all_of(condition.terms, [&](unsigned term) {
           return term >> action.comparisons.size() == 0;
         });
}

Result<void> validate_pattern(const Action& action, const Plan& plan) {
  const Pattern& pattern = action.pattern;
  if (pattern.predicates.size() > kMaxPredicates)
    return fail("a pattern may have {} predicates", kMaxPredicates);
  for (const Condition& predicate : pattern.predicates) {
    if (!is_valid(predicate, action)) return fail("a predicate is malformed");
  }
  if (pattern.states() == 0 || pattern.states() > kMaxStates ||
      pattern.states() << pattern.predicates.size() != pattern.transitions.size())
    return fail("a pattern has 1 to {} states, each with a transition for every symbol", kMaxStates);
  const std::size_t most = plan.datagram_bytes <= kMaxHeldBytes ? kMaxHeldRows : 1;
  for (const Pattern::Transition& transition : pattern.transitions) {
    if (transition.next >= pattern.states()) return fail("a transition leads to no state");
    if (transition.release > most) return fail("a transition may release {} events", most);
  }
  return {};
}

Result<void> validate_action(const Action& action, const Plan& plan) {
  if (action.comparisons.size() > kMaxComparisons)
    return fail("an action may have {} comparisons", kMaxComparisons);
  if (!is_valid(action.filter, action)) return fail("a filter is malformed");
  if (action.aggregates.size() > kMaxAggregates)
    return fail("an action may have {} aggregates", kMaxAggregates);
  const auto inside = [&](const auto& each) { return fits(each.field, plan); };
  if (!std::ranges::all_of(action.comparisons, inside) || !std::ranges::all_of(action.aggregates, inside) ||
      (action.key && !fits(*action.key, plan)))
    return fail("a field lies outside the datagram");
  return action.stage == Action::Stage::Pattern ? validate_pattern(action, plan) : Result<void>{};
}

Result<void> validate_stream(const Stream& stream, const Plan& plan) {
  const auto action = plan.actions.find(stream.action);
  if (action == plan.actions.end()) return fail("there is no action {}", stream.action);
  const Window& window = stream.window;
  if (window.size == 0 || window.shift == 0) return fail("a window's size and shift are at least 1");
  if (window.instances == 0 || window.instances > kMaxInstances)
    return fail("a stream has 1 to {} instances", kMaxInstances);
  const bool by_time = window.kind == Window::Kind::Time;
  if (action->second.stage == Action::Stage::Aggregate &&
      (by_time || window.size > window.shift * kMaxOpenWindows))
    return fail("a detector takes count windows, with an event in at most {}", kMaxOpenWindows);
  if (action->second.stage == Action::Stage::Split && by_time && !action->second.by_arrival && !plan.clock)
    return fail("time windows need a clock");
  return {};
}

}  // namespace

std::int64_t Field::read(std::string_view datagram) const {
  std::uint64_t bits = 0;
  for (unsigned i = 0; i < bytes; ++i)
    bits = bits << 8 | static_cast<std::uint8_t>(datagram[offset + (big_endian ? i : bytes - 1U - i)]);
  const unsigned unused = 64 - 8U * bytes;
  if (is_signed) return static_cast<std::int64_t>(bits << unused) >> unused;
  return std::max<std::int64_t>(static_cast<std::int64_t>(bits), -1);
}

void Field::write(std::int64_t value, std::string& datagram) const {
  for (unsigned i = 0; i < bytes; ++i)
    datagram[offset + (big_endian ? bytes - 1U - i : i)] = static_cast<char>(value >> (8 * i));
}

std::int64_t Field::lowest() const { return is_signed ? INT64_MIN >> (64 - 8 * bytes) : 0; }

std::int64_t Field::highest() const {
  if (bytes == 8) return INT64_MAX;
  return (std::int64_t{1} << (8 * bytes - (is_signed ? 1 : 0))) - 1;
}

bool Condition::holds(std::uint16_t outcomes) const {
  return std::ranges::any_of(terms, [outcomes](std::uint16_t term) { return (outcomes & term) == term; });
}

Result<void> validate(const Plan& plan) {
  if (plan.datagram_bytes == 0 || plan.datagram_bytes > kMaxDatagramBytes)
    return fail("a datagram has 1 to {} bytes", kMaxDatagramBytes);
  if ((plan.selector && !fits(*plan.selector, plan)) || (plan.clock && !fits(plan.clock->field, plan)))
    return fail("a field lies outside the datagram");
  if (!plan.selector && !plan.streams.empty()) return fail("a table of streams needs a selector");
  if (plan.actions.size() > kMaxActions) return fail("a plan may have {} actions", kMaxActions);
  if (plan.actions.contains(0)) return fail("no action has the id 0");
  for (const auto& [id, action] : plan.actions) WEIR_TRY(validate_action(action, plan));
  for (const auto& [id, stream] : plan.streams) WEIR_TRY(validate_stream(stream, plan));
  return plan.other_streams ? validate_stream(*plan.other_streams, plan) : Result<void>{};
}

}  // namespace weir::offload
