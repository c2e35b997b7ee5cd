#pragma once

#include <set>

#include "operators/aggregate/aggregate_set.h"
#include "operators/core/stored_row.h"
#include "operators/pattern/pattern.h"

namespace weir::operators {

struct PatternRow {
  Timestamp time = 0;
  std::uint64_t satisfies = 0;  // A bit for each variable whose condition needs only this row.
  StoredRow row;
};

// The variables given to a partial match's rows, last first, as runs of one variable. Partial matches share
// what they have in common.
struct Trail {
  static constexpr std::size_t kMaxRuns = 10'000'000;  // In all of a key's partial matches.

  std::uint32_t variable = 0;
  std::uint32_t runs = 0;   // With this one.
  std::uint32_t first = 0;  // Its first row, counted from the match's.
  mutable std::shared_ptr<const Trail> before;
  ~Trail();
};

struct PartialMatch {
  std::uint32_t step = 0;
  std::uint32_t rows = 0;
  std::uint64_t start = 0;  // Rows are numbered from the key's first.
  Timestamp started = 0;
  std::shared_ptr<const Trail> trail;
  std::shared_ptr<const Block> terms;
};

// One key's search for its next match. Every way of matching advances together, a row at a time, in order of
// preference.
struct Search {
  std::vector<PartialMatch> partials;
  std::optional<PartialMatch> best;  // Complete, and stands unless one of the partials completes.
  bool decided() const { return best && partials.empty(); }
};

// Advances searches. It holds what all keys share.
class Searcher {
 public:
  // `columns` are those of a PatternRow.
  Searcher(const PatternSpec& spec, const ColumnList& columns, Counters& counters);

  // Whether the variable's condition looks at earlier rows.
  bool looks_back(std::uint32_t variable) const { return (looks_back_ >> variable & 1) != 0; }
  bool can_start(std::uint64_t satisfies) const {
    return ((satisfies | looks_back_) & first_variables_) != 0;
  }
  const AggregateSet& terms() const { return terms_; }

  void feed(Search& search, const PatternRow& row, std::uint64_t number, Turn& turn);
  // Gives up the partial matches that a row at `time` would be too late for.
  void expire(Search& search, Timestamp time) const;

 private:
  bool try_row(PartialMatch& partial, const PatternRow& row, Turn& turn);
  bool try_looking_back(PartialMatch& partial, std::uint32_t variable, const PatternRow& row, Turn& turn);
  void drop_oldest_past_limits();
  bool is_repeat(const PartialMatch& partial);
  // Adds the partial match at each step that it can reach without a row; true if that completes it.
  bool spread(const PartialMatch& partial, std::vector<PartialMatch>& out);

  const PatternSpec& spec_;
  const ColumnList& columns_;
  Counters& counters_;
  AggregateSet terms_;
  std::uint64_t looks_back_ = 0;
  std::uint64_t first_variables_ = 0;

  std::vector<PartialMatch> next_;
  std::vector<std::uint32_t> stack_;
  std::vector<std::uint64_t> visited_;
  std::uint64_t round_ = 0;
  std::set<std::string> futures_;
};

}  // namespace weir::operators
