#pragma once

#include "operators/aggregate/aggregate.h"
#include "operators/core/keyed_operator.h"
#include "operators/pattern/automaton.h"

namespace weir::operators {

// Aggregates over the rows of a match, which is also what `A.x` is: last(x) over the rows classified as A.
struct MatchTerms {
  std::vector<AggregateCall> calls;
  ColumnList outputs;
  std::vector<bool> final;  // With ALL ROWS PER MATCH: over the whole match, not up to the row.
};

struct PatternSpec {
  Keying keying;
  Automaton automaton;
  Exprs conditions;  // One per variable.
  MatchTerms defines;
  MatchTerms measures;
  std::optional<Micros> within;
  sql::MatchRecognize::Skip skip = sql::MatchRecognize::Skip::PastLastRow;
  std::uint32_t skip_to = 0;
  bool all_rows = false;

  ColumnId classifier = 0;
  ColumnId match_number = 0;
  ColumnId decided = 0;  // When no later row could change the match.
};

// MATCH_RECOGNIZE. Takes rows in time order, and gives each match's last row, or all its rows, with the
// measures' terms.
OperatorPtr make_pattern(PatternSpec spec);

}  // namespace weir::operators
