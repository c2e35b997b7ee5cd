#include "placement/decomposition.h"

#include <algorithm>
#include <limits>

#include "placement/migration.h"

namespace weir::placement {
namespace {

double rate_of(std::span<const Spring> sources) {
  double rate = 0;
  for (const Spring& source : sources) rate += source.rate;
  return rate;
}

// Chooses the clusters by coordinates alone.
class Clustering {
 public:
  struct Plan {
    std::vector<std::span<const Spring>> summarised;
    std::vector<Flow> direct;
    double cost = 0;
  };

  Clustering(const Peer& root, double summary_rate) : root_(root), summary_rate_(summary_rate) {}

  // The cheaper of one partial for all these sources, and the best for each half. It reorders them.
  Plan best(std::span<Spring> sources) const {
    Plan divided = sources.size() == 1 ? as_rows(sources.front()) : in_halves(sources);
    const double together = cost_together(sources);
    return together < divided.cost ? Plan{{sources}, {}, together} : divided;
  }

 private:
  double to_root(const Peer& from) const {
    return predicted_round_trip(from, root_) + load_distance(root_.load);
  }
  Plan as_rows(const Spring& source) const {
    return {{}, {{source.end.id, source.rate}}, source.rate * to_root(source.end)};
  }

  Plan in_halves(std::span<Spring> sources) const {
    const auto farthest_from = [&](const Position& from) {
      return std::ranges::max(sources, {},
                              [&](const Spring& one) { return distance(one.end.position, from); })
          .end.position;
    };
    const Position left = farthest_from(sources.front().end.position), right = farthest_from(left);
    std::size_t cut =
        sources.size() - std::ranges::partition(sources, [&](const Spring& one) {
                           return distance(one.end.position, left) < distance(one.end.position, right);
                         }).size();
    if (cut == 0) cut = sources.size() / 2;
    Plan plan = best(sources.first(cut));
    const Plan rest = best(sources.subspan(cut));
    plan.summarised.insert(plan.summarised.end(), rest.summarised.begin(), rest.summarised.end());
    plan.direct.insert(plan.direct.end(), rest.direct.begin(), rest.direct.end());
    plan.cost += rest.cost;
    return plan;
  }

  double cost_together(std::span<const Spring> sources) const {
    const double rate = rate_of(sources);
    double least = std::numeric_limits<double>::infinity();
    if (summary_rate_ >= rate) return least;
    for (const Spring& host : sources) {
      least = std::min(least, predicted_usage(sources, host.end) + rate * load_distance(host.end.load) +
                                  summary_rate_ * to_root(host.end));
    }
    return least;
  }

  Peer root_;
  double summary_rate_;
};

}  // namespace

std::optional<Decomposition> decompose(const Demand& demand, const Offer& whole, double summary_rate,
                                       Overlay& overlay) {
  const std::optional<View> host = overlay.view(whole.node);
  if (!host || demand.inputs.empty()) return std::nullopt;
  std::vector<Spring> sources;
  for (const Flow& input : demand.inputs) {
    const std::optional<View> view = overlay.view(input.node);
    if (!view) return std::nullopt;
    sources.push_back({view->self, input.rate});
  }
  const Clustering::Plan plan = Clustering(host->self, summary_rate).best(sources);
  if (plan.summarised.empty()) return std::nullopt;

  Decomposition result{.direct = plan.direct};
  Demand root{plan.direct, demand.outputs};
  double cost = 0;
  for (const std::span<const Spring> cluster : plan.summarised) {
    Part part{cluster.front().end.id, {}, summary_rate};
    for (const Spring& source : cluster) part.inputs.push_back({source.end.id, source.rate});
    if (cluster.size() == 1) {
      cost += cluster.front().rate * load_distance(cluster.front().end.load);
    } else {
      const std::optional<Choice> choice = place({part.inputs, {{whole.node, summary_rate}}}, overlay);
      if (!choice) return std::nullopt;
      part.node = choice->best.node;
      result.usage += choice->best.usage - choice->best.output_usage;
      cost += choice->best.cost - choice->best.output_usage;
    }
    root.inputs.push_back({part.node, summary_rate});
    result.parts.push_back(std::move(part));
  }
  const std::optional<Choice> choice = place(root, overlay);
  if (!choice || cost + choice->best.cost > (1 - kLeastGain) * whole.cost) return std::nullopt;
  result.root = choice->best.node;
  result.usage += choice->best.usage;
  return result;
}

bool is_worth_summarising(double round_trip, double host_load, bool summarising) {
  return round_trip + load_distance(host_load) > (summarising ? 1 : 2) * kLeastShortening;
}

}  // namespace weir::placement
