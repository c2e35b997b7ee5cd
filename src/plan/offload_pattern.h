#pragma once

#include "offload/plan.h"
#include "operators/pattern/automaton.h"

// A PATTERN as a table from (state, symbol) to state, with a bit of the symbol for each variable. The table
// chooses which events come up; the rule's own operator then finds the same matches in those, and measures
// them.
namespace weir::plan {

using Transitions = std::vector<offload::Pattern::Transition>;

// How many rows every match has. Empty if matches differ in length.
std::optional<std::size_t> fixed_length(const operators::Automaton& automaton);
// Holds events back, and releases those of each match. For matches of that one length, which do not overlap.
Result<Transitions> releasing_matches(const operators::Automaton& automaton, std::size_t length);
// Releases each event that starts, continues or ends a partial match. For any pattern.
Result<Transitions> releasing_candidates(const operators::Automaton& automaton);

}  // namespace weir::plan
