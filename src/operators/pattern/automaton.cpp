#include "operators/pattern/automaton.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace weir::operators {
namespace {

using Kind = sql::Pattern::Kind;
constexpr std::size_t kMaxSteps = 10'000;

bool can_be_empty(const sql::Pattern& pattern) {
  if (pattern.kind == Kind::Variable) return false;
  if (pattern.kind == Kind::Alternation)
    return std::any_of(pattern.parts.begin(), pattern.parts.end(), can_be_empty);
  return (pattern.kind == Kind::Repeat && pattern.min == 0) ||
         std::all_of(pattern.parts.begin(), pattern.parts.end(), can_be_empty);
}

std::string spell(const sql::Pattern& pattern) {
  if (pattern.kind == Kind::Variable) return pattern.variable.text;
  std::string text;
  for (const sql::Pattern& part : pattern.parts) {
    text += (text.empty() ? "" : pattern.kind == Kind::Alternation ? " | " : " ") + spell(part);
  }
  if (pattern.kind != Kind::Repeat) return "(" + text + ")";
  return fmt::format("{}{{{},{}}}{}", text, pattern.min, pattern.max ? std::to_string(*pattern.max) : "",
                     pattern.reluctant ? "?" : "");
}

}  // namespace

Result<Automaton> Automaton::compile(const sql::Pattern& pattern) {
  if (can_be_empty(pattern)) {
    return fail_at(pattern.span, "this pattern can match no rows at all",
                   "make at least one part of it required");
  }
  Automaton automaton;
  WEIR_TRY(automaton.add(pattern));
  automaton.push({Step::Kind::Accept});
  automaton.text_ = spell(pattern);
  return automaton;
}

std::optional<std::uint32_t> Automaton::find_variable(std::string_view name) const {
  for (std::uint32_t i = 0; i < variables_.size(); ++i) {
    if (equals_ignoring_case(variables_[i], name)) return i;
  }
  return std::nullopt;
}

std::uint32_t Automaton::push(Step step) {
  steps_.push_back(step);
  return here() - 1;
}

Result<void> Automaton::add(const sql::Pattern& pattern) {
  if (steps_.size() > kMaxSteps) {
    return fail_at(pattern.span,
                   fmt::format("with its repeats spelt out, a pattern may have {} steps", kMaxSteps));
  }
  if (pattern.kind == Kind::Variable) return add_variable(pattern.variable);
  if (pattern.kind == Kind::Alternation) return add_alternation(pattern);
  if (pattern.kind == Kind::Repeat) return add_repeat(pattern);
  for (const sql::Pattern& part : pattern.parts) WEIR_TRY(add(part));
  return {};
}

Result<void> Automaton::add_variable(const sql::Name& name) {
  if (!find_variable(name.text)) {
    if (variables_.size() == kMaxVariables)
      return fail_at(name.span, fmt::format("a pattern may have {} variables", kMaxVariables));
    std::string& added = variables_.emplace_back(name.text);
    if (!name.quoted) {
      std::transform(added.begin(), added.end(), added.begin(),
                     [](unsigned char c) { return std::toupper(c); });
    }
  }
  push({Step::Kind::Row, *find_variable(name.text)});
  return {};
}

Result<void> Automaton::add_alternation(const sql::Pattern& pattern) {
  std::vector<std::uint32_t> exits;
  for (std::size_t i = 0; i + 1 < pattern.parts.size(); ++i) {
    const std::uint32_t split = push({Step::Kind::Split, here() + 1});
    WEIR_TRY(add(pattern.parts[i]));
    exits.push_back(push({Step::Kind::Jump}));
    steps_[split].second = here();
  }
  WEIR_TRY(add(pattern.parts.back()));
  for (const std::uint32_t exit : exits) steps_[exit].first = here();
  return {};
}

Result<void> Automaton::add_repeat(const sql::Pattern& pattern) {
  // Every repeat adds a step, so that nested repeats of nothing still meet the limit.
  push({Step::Kind::Jump, here() + 1});
  for (std::uint32_t i = 0; i < pattern.min; ++i) WEIR_TRY(add(pattern.parts.front()));
  std::vector<std::uint32_t> splits;
  for (std::uint32_t i = 0; i < (pattern.max ? *pattern.max - pattern.min : 1); ++i) {
    splits.push_back(push({Step::Kind::Split, here() + 1}));
    WEIR_TRY(add(pattern.parts.front()));
  }
  if (!pattern.max) push({Step::Kind::Jump, splits.front()});
  for (const std::uint32_t split : splits) {
    steps_[split].second = here();
    if (pattern.reluctant) std::swap(steps_[split].first, steps_[split].second);
  }
  return {};
}

}  // namespace weir::operators
