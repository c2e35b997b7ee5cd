#include "placement/simulation/studies.h"

#include "placement/decomposition.h"
#include "placement/migration.h"
#include "placement/simulation/network.h"
#include "placement/simulation/plain_relaxation.h"

namespace weir::placement {
namespace {

constexpr std::string_view kStrategies[] = {"weir",     "relaxation", "producer",
                                            "consumer", "random",     "optimal"};
constexpr std::size_t kRecoveryRounds = 20, kPingsPerRound = 8;
constexpr double kStateBytes = 16'384;

SimulatedNetwork surveyed(const Matrix& matrix, std::mt19937_64& random) {
  SimulatedNetwork network(matrix, random());
  network.survey(kSurveySteps);
  return network;
}

// An operator for which no host is found runs at its consumer.
NodeId host_of(const std::optional<Choice>& choice, const Demand& query) {
  return choice ? choice->best.node : query.outputs.front().node;
}

NodeId random_host(const Demand& query, const Matrix& matrix, std::mt19937_64& random) {
  for (;;) {
    const auto node = static_cast<NodeId>(random() % matrix.size());
    if (std::isfinite(usage_at(query, node, matrix))) return node;
  }
}

// The operator as it is fed once each source that gains by it sends summaries.
Demand with_summaries(Demand query, Overlay& overlay) {
  const double summary_rate = query.outputs.front().rate;
  for (Flow& input : query.inputs) {
    const auto round_trips = overlay.probe(input.node, {&*query.host, 1});
    if (round_trips && is_worth_summarising(round_trips->front(), 0, false))
      input.rate = std::min(input.rate, summary_rate);
  }
  return query;
}

// Summaries change the rates, and so perhaps the best host.
Demand decomposed(Demand query, Overlay& overlay) {
  Migration migration;
  for (std::size_t round = 0; round < kRecoveryRounds; ++round) {
    const std::optional<Choice> choice = place(with_summaries(query, overlay), overlay);
    const Verdict verdict = migration.consider(choice, kStateBytes);
    if (verdict == Verdict::kMove) {
      query.host = choice->best.node;
    } else if (verdict != Verdict::kConfirming) {
      break;
    }
  }
  return with_summaries(query, overlay);
}

struct Running {
  Demand query;
  double first_usage = 0, least_usage = 0;  // After the change.
  Migration migration;
};

RecoveryRound take_stock(std::span<const Running> operators, const Matrix& matrix) {
  RecoveryRound round;
  double now = 0, first = 0, least = 0;
  for (const Running& running : operators) {
    const double usage = usage_at(running.query, *running.query.host, matrix);
    if (std::isinf(usage + running.first_usage)) {
      ++round.cut_off;
      continue;
    }
    now += usage;
    first += running.first_usage;
    least += running.least_usage;
  }
  round.usage_penalty = now / least - 1;
  round.unmoved_penalty = first / least - 1;
  return round;
}

}  // namespace

Result<Comparison> compare_strategies(const Workload& workload, const Matrix& matrix) {
  Comparison result;
  for (const std::string_view strategy : kStrategies) result.scores.push_back({strategy});
  std::array<double, std::size(kStrategies)> usage{};
  const auto runs = static_cast<double>(workload.runs),
             queries = runs * static_cast<double>(workload.queries);
  std::mt19937_64 random(workload.seed);
  for (std::size_t run = 0; run < workload.runs; ++run) {
    SimulatedNetwork network = surveyed(matrix, random);
    const SimulatedNetwork::Work survey = network.work();
    const PlainRelaxation relaxation(matrix, random());
    for (std::size_t i = 0; i < workload.queries; ++i) {
      const Demand query = WEIR_TRY(draw_query(workload, matrix, random));
      const std::uint64_t probes_before = network.work().probes;
      const NodeId hosts[] = {host_of(place(query, network), query),
                              relaxation.place(query),
                              query.inputs.front().node,
                              query.outputs.front().node,
                              random_host(query, matrix, random),
                              optimal_host(query, matrix)};
      result.most_probes = std::max(result.most_probes, network.work().probes - probes_before);
      const double least = usage_at(query, hosts[usage.size() - 1], matrix);
      for (std::size_t s = 0; s < usage.size(); ++s) {
        const double used = usage_at(query, hosts[s], matrix);
        usage[s] += used;
        result.scores[s].penalties.push_back(used / least - 1);
        result.scores[s].delay_stretch += delay_stretch(query, hosts[s], matrix) / queries;
      }
    }
    result.most_neighbours = std::max(result.most_neighbours, network.most_measured());
    result.survey_messages_per_node +=
        static_cast<double>(survey.pings + survey.views) / static_cast<double>(matrix.size()) / runs;
    result.messages_per_placement +=
        static_cast<double>(network.work().views - survey.views + network.work().probes) / queries;
  }
  for (std::size_t s = 0; s < usage.size(); ++s) result.scores[s].usage_penalty = usage[s] / usage.back() - 1;
  return result;
}

Result<Saving> study_reuse(const Workload& workload, const Matrix& matrix, std::size_t sharing) {
  Saving saving;
  std::mt19937_64 random(workload.seed);
  for (std::size_t run = 0; run < workload.runs; ++run) {
    SimulatedNetwork network = surveyed(matrix, random);
    std::vector<Flow> inputs;
    std::vector<NodeId> equals;
    for (std::size_t i = 0; i < workload.queries; ++i) {
      Demand query = WEIR_TRY(draw_query(workload, matrix, random));
      if (i % sharing == 0) {
        inputs = query.inputs;
        equals.clear();
      }
      query.inputs = inputs;
      const double alone = usage_at(query, host_of(place(query, network), query), matrix);
      query.equals = equals;
      const std::optional<Choice> choice = place(query, network);
      if (!choice || std::isinf(alone)) continue;
      saving.off.add(alone);
      ++saving.off.operators;
      if (choice->best.reuses) {
        saving.on.add(usage_at(query.outputs, choice->best.node, matrix));
      } else {
        saving.on.add(usage_at(query, choice->best.node, matrix));
        ++saving.on.operators;
        equals.push_back(choice->best.node);
      }
    }
  }
  if (saving.on.usage.empty()) return fail("too many round trips are missing: no query could be placed");
  return saving;
}

Result<Saving> study_decomposition(const Workload& workload, const Matrix& matrix) {
  Saving saving;
  std::mt19937_64 random(workload.seed);
  for (std::size_t run = 0; run < workload.runs; ++run) {
    SimulatedNetwork network = surveyed(matrix, random);
    for (std::size_t i = 0; i < workload.queries; ++i) {
      Demand query = WEIR_TRY(draw_query(workload, matrix, random));
      query.host = host_of(place(query, network), query);
      saving.off.add(usage_at(query, *query.host, matrix));
      ++saving.off.operators;
      const Demand fed = decomposed(query, network);
      saving.on.add(usage_at(fed, *fed.host, matrix));
      ++saving.on.operators;
      for (std::size_t p = 0; p < fed.inputs.size(); ++p)
        saving.on.operators += fed.inputs[p].rate < query.inputs[p].rate ? 1 : 0;
    }
  }
  return saving;
}

Result<std::vector<RecoveryRound>> study_recovery(const Workload& workload, const Matrix& before,
                                                  const Matrix& after) {
  if (before.size() != after.size())
    return fail("the first matrix has {} nodes, and the second {}", before.size(), after.size());
  std::mt19937_64 random(workload.seed);
  SimulatedNetwork network = surveyed(before, random);
  std::vector<Running> operators;
  for (std::size_t i = 0; i < workload.queries; ++i) {
    Demand query = WEIR_TRY(draw_query(workload, before, random));
    query.host = host_of(place(query, network), query);
    operators.push_back(
        {query, usage_at(query, *query.host, after), usage_at(query, optimal_host(query, after), after)});
  }
  network.change_to(after);
  std::vector<RecoveryRound> rounds{take_stock(operators, after)};
  while (rounds.size() <= kRecoveryRounds) {
    network.survey(kPingsPerRound);
    std::size_t moves = 0;
    for (Running& running : operators) {
      const std::optional<Choice> choice = place(running.query, network);
      if (running.migration.consider(choice, kStateBytes) != Verdict::kMove) continue;
      running.query.host = choice->best.node;
      ++moves;
    }
    rounds.push_back(take_stock(operators, after));
    rounds.back().pings = (rounds.size() - 1) * kPingsPerRound;
    rounds.back().moves = moves;
  }
  return rounds;
}

}  // namespace weir::placement
