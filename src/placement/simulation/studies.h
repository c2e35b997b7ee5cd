#pragma once

#include <string_view>

#include "placement/simulation/workload.h"

namespace weir::placement {

// The round trips that each node measures before anything is placed.
inline constexpr std::size_t kSurveySteps = 320;

struct Score {
  std::string_view strategy;
  double usage_penalty = 0;       // Summed usage above the best nodes', as a fraction of theirs.
  double delay_stretch = 0;       // The mean.
  std::vector<double> penalties;  // Of each query.
};

struct Comparison {
  std::vector<Score> scores;
  // What Weir's own strategy took.
  std::size_t most_neighbours = 0;
  std::size_t most_probes = 0;
  double survey_messages_per_node = 0;
  double messages_per_placement = 0;
};
Result<Comparison> compare_strategies(const Workload& workload, const Matrix& matrix);

// Weir with one of its methods off or on. Usage is a running total over the queries.
struct Tally {
  std::vector<double> usage;
  std::size_t operators = 0;

  void add(double more) { usage.push_back(more + (usage.empty() ? 0 : usage.back())); }
};
struct Saving {
  Tally off, on;
};
// Each aggregate is wanted by this many queries, with consumers of their own.
Result<Saving> study_reuse(const Workload& workload, const Matrix& matrix, std::size_t sharing);
// Every producer is taken to have every key, so a partial sends as much as the whole aggregate emits.
Result<Saving> study_decomposition(const Workload& workload, const Matrix& matrix);

struct RecoveryRound {
  std::size_t pings = 0;  // By each node, since the change.
  double usage_penalty = 0;
  double unmoved_penalty = 0;  // Had nothing moved.
  std::size_t moves = 0;
  std::size_t cut_off = 0;  // Operators whose host, now or at first, lacks a link; not in the penalties.
};
// Places the queries on `before`, and lets them migrate on `after`, which is of the same size. One run.
Result<std::vector<RecoveryRound>> study_recovery(const Workload& workload, const Matrix& before,
                                                  const Matrix& after);

}  // namespace weir::placement
