#pragma once

#include <map>

#include "broker/session.h"
#include "match/filter_set.h"
#include "schedule/cost_estimate.h"

namespace weir::broker {

// The content filters on one topic filter. A change makes every match that is under way start again, so
// removals wait until there is none.
struct ContentSet {
  match::FilterSet filters;
  std::map<const Session*, std::size_t> owners;  // With how many filters each has here.
  std::vector<FilterId> removed;                 // Still in `filters`.
  std::size_t jobs = 0;
  std::size_t filing_bytes = 0;   // What it takes beside `filters`.
  std::size_t counted_bytes = 0;  // Its part of ContentIndex::bytes().
  schedule::CostEstimate cost;    // Of one message.
};

// The index counts its work as if values were short; a pattern's real cost grows with the text.
inline std::uint64_t cost_factor(const Message& message) { return 1 + message.payload.size() / 1024; }

}  // namespace weir::broker
