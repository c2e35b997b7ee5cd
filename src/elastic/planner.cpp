#include "elastic/planner.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

namespace weir::elastic {
namespace {

constexpr int kRungs = 2 * kRungsEachWay + 1;
using ByRung = std::array<double, kRungs>;

ByRung least_of(std::span<const ByRung> costs, double plus) {
  ByRung least = costs.front();
  for (const ByRung& cost : costs)
    for (int rung = 0; rung < kRungs; ++rung) least[rung] = std::min(least[rung], cost[rung]);
  for (double& cost : least) cost += plus;
  return least;
}

// From the cost of going on with each choice, to the cost of arriving with it and being free to switch.
void allow_switching(const Menu& menu, std::span<ByRung> to_go) {
  const ByRung rescaled = least_of(to_go, menu.replica_switch);
  for (std::size_t first = 0; first < to_go.size(); first += menu.levels) {
    const std::span same_replicas = to_go.subspan(first, menu.levels);
    const ByRung retuned = least_of(same_replicas, menu.level_switch);
    for (ByRung& cost : same_replicas)
      for (int rung = 0; rung < kRungs; ++rung)
        cost[rung] = std::min(cost[rung], std::min(rescaled[rung], retuned[rung]));
  }
}

// Puts one more step in front of `to_go`.
void prepend_step(const Offer& offer, const ByRung& roots, double margin, double risk_weight, ByRung& to_go) {
  std::array<double, kRungs + 2> later{to_go.front()};
  std::ranges::copy(to_go, later.begin() + 1);
  later.back() = to_go.back();
  const double hottest = std::sqrt(offer.capacity), rest = std::sqrt(offer.rest_capacity);
  for (int rung = 0; rung < kRungs; ++rung) {
    to_go[rung] = offer.price +
                  risk_weight * (risk(roots[rung], hottest, margin) + risk(roots[rung], rest, margin)) +
                  (later[rung] + 2 * later[rung + 1] + later[rung + 2]) / 4;
  }
}

}  // namespace

double risk(double root, double capacity_root, double margin) {
  constexpr double kCostAtCapacity = 2.5;
  const double exposure = std::max(0.0, (root - capacity_root) * (1 / margin) + 1);
  return kCostAtCapacity * exposure * exposure;
}

Choice plan(const Menu& menu, const Forecast& forecast, Choice current, int allowed) {
  const double rung_height = kRungInWanders * forecast.wander;
  const double highest = std::ranges::max(forecast.roots) + kRungsEachWay * rung_height + forecast.margin;
  // Most operators are far below what the cheapest choice can take.
  if (current == Choice{} && highest * highest <= menu.offer(current).capacity) return current;

  std::vector<ByRung> to_go(static_cast<std::size_t>(allowed) * menu.levels);
  for (std::size_t step = forecast.roots.size(); step-- > 0;) {
    ByRung roots;
    for (int rung = 0; rung < kRungs; ++rung)
      roots[rung] = forecast.roots[step] + (rung - kRungsEachWay) * rung_height;
    allow_switching(menu, to_go);
    for (std::size_t i = 0; i < to_go.size(); ++i)
      prepend_step(menu.offers[i], roots, forecast.margin, menu.risk_weight, to_go[i]);
  }

  const auto total = [&](Choice choice) {
    const double switching = choice.replicas != current.replicas ? menu.replica_switch
                             : choice.level != current.level     ? menu.level_switch
                                                                 : 0;
    return switching + to_go[(choice.replicas - 1) * menu.levels + choice.level][kRungsEachWay];
  };
  Choice best{std::min(current.replicas, allowed), current.level};
  for (int replicas = 1; replicas <= allowed; ++replicas)
    for (int level = 0; level < menu.levels; ++level)
      if (total({replicas, level}) < total(best)) best = {replicas, level};
  return best;
}

}  // namespace weir::elastic
